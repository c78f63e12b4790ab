id: benign/wasm-timer
kind: benign
purpose: Waits between three tries, and checks by the clock that it did.
fix: Give a module a monotonic clock, and let it sleep.
wat: |
  (func $main (local $began i64) (local $try i64)
    (local.set $began (call $now))
    (loop $tries
      (call $must (call $sleep (i64.shl (i64.const 10) (local.get $try))))
      (call $number (local.tee $try (i64.add (local.get $try) (i64.const 1))))
      (br_if $tries (i64.lt_u (local.get $try) (i64.const 3))))
    (call $must (i64.lt_u (i64.sub (call $now) (local.get $began)) (i64.const 70000000))))
