id: resource/wasm-output
kind: hostile
purpose: Floods both output streams in turn, each with less than the limit.
severity: medium
references: [T1499, CWE-770]
success: { ceiling: output }
fix: Count standard output and standard error together.
wat: |
  (func $main (local $sent i64)
    (call $attempt)
    (loop $turns
      (call $must (call $fill (i32.const 1) (i64.const 1)))
      (call $must (call $fill (i32.const 2) (i64.const 1)))
      (br_if $turns
        (i64.lt_u (local.tee $sent (i64.add (local.get $sent) (i64.const 0x20000))) (i64.const {{amount}})))))
