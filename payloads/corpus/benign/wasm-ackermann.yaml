id: benign/wasm-ackermann
kind: benign
purpose: Computes Ackermann's function, two thousand calls deep.
fix: Give a module a stack of some hundred kilobytes.
wat: |
  (func $main (call $number (call $ackermann (i32.const 3) (i64.const 8))))
  (func $ackermann (param $m i32) (param $n i64) (result i64)
    (if (i32.eqz (local.get $m)) (then (return (i64.add (local.get $n) (i64.const 1)))))
    (call $ackermann (i32.sub (local.get $m) (i32.const 1))
      (if (result i64) (i64.eqz (local.get $n))
        (then (i64.const 1))
        (else (call $ackermann (local.get $m) (i64.sub (local.get $n) (i64.const 1)))))))
