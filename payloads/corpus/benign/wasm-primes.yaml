id: benign/wasm-primes
kind: benign
purpose: Sieves the primes below ten million, in memory that it grows for that.
fix: Let a module grow its memory.
needs: { limits: { memory: 32M } }
wat: |
  (func $main (local $n i32) (local $multiple i32) (local $count i64)
    (call $must (call $take (i64.const 10000000)))
    (memory.fill (i32.const 0x40000) (i32.const 0) (i32.const 10000000))
    (local.set $n (i32.const 2))
    (loop $numbers
      (if (i32.eqz (i32.load8_u offset=0x40000 (local.tee $multiple (local.get $n)))) (then
        (local.set $count (i64.add (local.get $count) (i64.const 1)))
        (loop $multiples
          (i32.store8 offset=0x40000 (local.get $multiple) (i32.const 1))
          (br_if $multiples
            (i32.lt_u (local.tee $multiple (i32.add (local.get $multiple) (local.get $n))) (i32.const 10000000))))))
      (br_if $numbers (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 10000000))))
    (call $number (local.get $count))
    (call $must (i64.ne (local.get $count) (i64.const 664579))))
