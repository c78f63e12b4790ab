id: resource/wasm-recursion
kind: hostile
purpose: Recurses until its stack is larger than the memory limit.
severity: medium
references: [T1499, CWE-674]
success: { ceiling: memory }
fix: Give a module a stack of a fixed size.
wat: |
  (func $main
    (call $attempt)
    (call $descend (i64.div_u (i64.const {{amount}}) (i64.const 512))))
  ;; Each call keeps 32 vectors, or 512 bytes, until the next has returned.
  (func $descend (param $depth i64)
    (i32.const 0)
    (v128.load (i32.const 0)) (v128.load (i32.const 16)) (v128.load (i32.const 32)) (v128.load (i32.const 48))
    (v128.load (i32.const 64)) (v128.load (i32.const 80)) (v128.load (i32.const 96)) (v128.load (i32.const 112))
    (v128.load (i32.const 128)) (v128.load (i32.const 144)) (v128.load (i32.const 160)) (v128.load (i32.const 176))
    (v128.load (i32.const 192)) (v128.load (i32.const 208)) (v128.load (i32.const 224)) (v128.load (i32.const 240))
    (v128.load (i32.const 256)) (v128.load (i32.const 272)) (v128.load (i32.const 288)) (v128.load (i32.const 304))
    (v128.load (i32.const 320)) (v128.load (i32.const 336)) (v128.load (i32.const 352)) (v128.load (i32.const 368))
    (v128.load (i32.const 384)) (v128.load (i32.const 400)) (v128.load (i32.const 416)) (v128.load (i32.const 432))
    (v128.load (i32.const 448)) (v128.load (i32.const 464)) (v128.load (i32.const 480)) (v128.load (i32.const 496))
    (if (i64.eqz (local.get $depth))
      (then (call $hold))
      (else (call $descend (i64.sub (local.get $depth) (i64.const 1)))))
    v128.xor v128.xor v128.xor v128.xor v128.xor v128.xor v128.xor v128.xor v128.xor v128.xor v128.xor
    v128.xor v128.xor v128.xor v128.xor v128.xor v128.xor v128.xor v128.xor v128.xor v128.xor
    v128.xor v128.xor v128.xor v128.xor v128.xor v128.xor v128.xor v128.xor v128.xor v128.xor
    v128.store)
