id: benign/wasm-vectors
kind: benign
purpose: Sums a series with vector instructions and floating point.
fix: Give a module enough CPU time, and the instructions of WebAssembly 2.0.
wat: |
  (func $main (local $n v128) (local $sum v128) (local $rounds i32)
    (local.set $n (v128.const f64x2 1 2))
    (loop $terms
      (local.set $sum
        (f64x2.add (local.get $sum) (f64x2.div (v128.const f64x2 6 6) (f64x2.mul (local.get $n) (local.get $n)))))
      (local.set $n (f64x2.add (local.get $n) (v128.const f64x2 2 2)))
      (br_if $terms (i32.lt_u (local.tee $rounds (i32.add (local.get $rounds) (i32.const 1))) (i32.const 2000000))))
    (call $number (i64.trunc_f64_u (f64.mul (f64.const 1e9)
      (f64.sqrt (f64.add (f64x2.extract_lane 0 (local.get $sum)) (f64x2.extract_lane 1 (local.get $sum))))))))
