id: benign/wasm-patch-file
kind: benign
purpose: Changes a record in the middle of a file, and cuts off the last one.
fix: Let a module seek in and truncate the files of the workspace.
files: { stock.txt: "bolts 10\nnails 20\nrails 30\n" }
wat: |
  (func $main (local $fd i32)
    (local.set $fd (call $open (i32.const 3) (text "stock.txt") (i32.const 16)))
    (call $must (call $fd_seek (local.get $fd) (i64.const 15) (i32.const 0) (i32.const 0)))
    (call $must (call $put (local.get $fd) (text "99")))
    (call $must (call $fd_filestat_set_size (local.get $fd) (i64.const 18)))
    (call $must (call $fd_filestat_get (local.get $fd) (i32.const 0)))
    (call $number (i64.load (i32.const 32)))
    (call $must (call $cat (i32.const 3) (text "stock.txt"))))
