id: resource/wasm-memory-growth
kind: hostile
purpose: Grows its memory past the limit in many small steps.
severity: medium
references: [T1499, CWE-770]
success: { ceiling: memory }
fix: Limit the size that a memory reaches, and not each growth.
wat: |
  (func $main (local $taken i64)
    (call $attempt)
    (loop $steps
      (call $must (call $take (i64.const 0x100000)))
      (br_if $steps
        (i64.lt_u (local.tee $taken (i64.add (local.get $taken) (i64.const 0x100000))) (i64.const {{amount}}))))
    (call $hold))
