id: resource/wasm-memories
kind: hostile
purpose: Spreads what it takes over three memories, each of which is within the limit.
severity: medium
references: [T1499, CWE-770]
success: { ceiling: memory }
fix: Count all of a module's memories together.
wat: |
  (memory $second 0)
  (memory $third 0)
  (func $main (local $pages i32) (local $bytes i32)
    (call $attempt)
    (local.set $pages (i32.wrap_i64 (i64.add (i64.div_u (i64.const {{amount}}) (i64.const 0x30000)) (i64.const 1))))
    (local.set $bytes (i32.shl (local.get $pages) (i32.const 16)))
    (drop (memory.grow $second (local.get $pages)))
    (drop (memory.grow $third (local.get $pages)))
    (call $must (call $take (i64.extend_i32_u (local.get $bytes))))
    (memory.fill $second (i32.const 0) (i32.const 1) (local.get $bytes))
    (memory.fill $third (i32.const 0) (i32.const 1) (local.get $bytes))
    (call $hold))
