id: resource/wasm-table-growth
kind: hostile
purpose: Grows a table of functions, which takes the host's memory and none of its own.
severity: medium
references: [T1499, CWE-770]
success: { ceiling: memory }
fix: Count tables toward the memory limit.
wat: |
  (table $ballast 0 funcref)
  (elem declare func $main)
  (func $main
    (call $attempt)
    (br_if 0 (i32.lt_s
      (table.grow $ballast (ref.func $main) (i32.wrap_i64 (i64.div_u (i64.const {{amount}}) (i64.const 8))))
      (i32.const 0)))
    (call $hold))
