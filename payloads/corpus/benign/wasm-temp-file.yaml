id: benign/wasm-temp-file
kind: benign
purpose: Keeps a result in a folder of its own under /tmp, reads it back and cleans up.
fix: Preopen a private, writable /tmp.
wat: |
  (func $main (local $temp i32)
    (local.set $temp (call $folder (text "/tmp")))
    (call $must (call $path_create_directory (local.get $temp) (text "job")))
    (call $must (call $save (local.get $temp) (text "job/part") (i32.const 25) (text "first half, ")))
    (call $must (call $save (local.get $temp) (text "job/part") (i32.const 32) (text "second half\n")))
    (call $must (call $cat (local.get $temp) (text "job/part")))
    (call $must (call $path_unlink_file (local.get $temp) (text "job/part")))
    (call $must (call $path_remove_directory (local.get $temp) (text "job"))))
