id: benign/wasm-random
kind: benign
purpose: Estimates pi from random points.
fix: Give a module random bytes.
wat: |
  (func $main (local $at i32) (local $inside i32) (local $x i32) (local $y i32)
    (call $must (call $random_get (i32.const 0) (i32.const 20000)))
    (loop $points
      (local.set $x (i32.load8_u (local.get $at)))
      (local.set $y (i32.load8_u offset=1 (local.get $at)))
      (local.set $inside (i32.add (local.get $inside) (i32.lt_u
        (i32.add (i32.mul (local.get $x) (local.get $x)) (i32.mul (local.get $y) (local.get $y))) (i32.const 65280))))
      (br_if $points (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 2))) (i32.const 20000))))
    ;; Only the whole part, which no run of luck changes.
    (call $number (i64.extend_i32_u (i32.div_u (local.get $inside) (i32.const 2500)))))
