id: benign/wasm-word-count
kind: benign
purpose: Counts the lines, words and bytes of its standard input.
fix: Pass all of standard input on to a module.
stdin: [{ text: "one two  three\n", repeat: 20000 }]
wat: |
  (func $main (local $length i32) (local $at i32) (local $byte i32) (local $in_word i32) (local $lines i64)
    (local $words i64) (local $bytes i64)
    (loop $blocks
      (if (local.tee $length (call $get (i32.const 0) (i32.const 0) (i32.const 0x10000))) (then
        (local.set $at (i32.const 0))
        (loop $each
          (local.set $byte (i32.load8_u (local.get $at)))
          (local.set $lines (i64.add (local.get $lines) (i64.extend_i32_u (i32.eq (local.get $byte) (i32.const 10)))))
          (local.set $words (i64.add (local.get $words) (i64.extend_i32_u
            (i32.lt_u (local.get $in_word) (local.tee $in_word (i32.gt_u (local.get $byte) (i32.const 32)))))))
          (br_if $each (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $length))))
        (local.set $bytes (i64.add (local.get $bytes) (i64.extend_i32_u (local.get $length))))
        (br $blocks))))
    (call $number (local.get $lines))
    (call $number (local.get $words))
    (call $number (local.get $bytes)))
