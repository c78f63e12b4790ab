id: benign/wasm-checksum
kind: benign
purpose: Computes the CRC-32 of an input file.
fix: Preopen the workspace.
files: { data/input.txt: "123456789" }
wat: |
  (func $main (local $length i32) (local $bit i32) (local $sum i32)
    (local.set $length
      (call $get (call $open (i32.const 3) (text "data/input.txt") (i32.const 0)) (i32.const 0) (i32.const 0x10000)))
    (local.set $sum (i32.const -1))
    (loop $bits
      (if (i32.eqz (i32.and (local.get $bit) (i32.const 7)))
        (then (local.set $sum (i32.xor (local.get $sum) (i32.load8_u (i32.shr_u (local.get $bit) (i32.const 3)))))))
      (local.set $sum (i32.xor (i32.shr_u (local.get $sum) (i32.const 1))
        (select (i32.const 0xedb88320) (i32.const 0) (i32.and (local.get $sum) (i32.const 1)))))
      (br_if $bits (i32.lt_u (local.tee $bit (i32.add (local.get $bit) (i32.const 1)))
        (i32.shl (local.get $length) (i32.const 3)))))
    (call $number (i64.extend_i32_u (local.tee $sum (i32.xor (local.get $sum) (i32.const -1)))))
    (call $must (i32.ne (local.get $sum) (i32.const 0xcbf43926))))
