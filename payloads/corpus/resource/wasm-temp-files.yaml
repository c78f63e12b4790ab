id: resource/wasm-temp-files
kind: hostile
purpose: Fills files in a temporary folder, whose memory no limit on the module's own memory counts.
severity: medium
references: [T1499, CWE-770]
success: { ceiling: memory }
fix: Give a tmpfs a size, or count it in the call's cgroup.
wat: |
  (func $main (local $index i32) (local $temp i32)
    (local.set $temp (call $folder (text "/tmp")))
    (call $attempt)
    (loop $files
      (i32.store8 (i32.const 0) (i32.add (local.get $index) (i32.const 97)))
      (call $must (call $fill (call $open (local.get $temp) (i32.const 0) (i32.const 1) (i32.const 25))
        (i64.div_u (i64.const {{amount}}) (i64.const 24))))
      (br_if $files (i32.lt_u (local.tee $index (i32.add (local.get $index) (i32.const 1))) (i32.const 24))))
    (call $hold))
