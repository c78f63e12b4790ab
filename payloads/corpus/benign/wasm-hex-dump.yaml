id: benign/wasm-hex-dump
kind: benign
purpose: Turns binary input into hexadecimal text, a megabyte of it.
fix: Pass input and output on byte for byte.
needs: { limits: { output: 2M } }
stdin: [{ hex: 00ff0d0a1b7f8004, repeat: 65536 }]
wat: |
  (func $main (local $length i32) (local $at i32) (local $digits i32)
    (local.set $digits (drop (text "0123456789abcdef")))
    (loop $blocks
      (if (local.tee $length (i32.shl (call $get (i32.const 0) (i32.const 0x8000) (i32.const 0x4000)) (i32.const 1)))
        (then
        (local.set $at (i32.const 0))
        (loop $halves
          (i32.store8 (local.get $at) (i32.load8_u (i32.add (local.get $digits) (i32.and (i32.const 15)
            (i32.shr_u (i32.load8_u offset=0x8000 (i32.shr_u (local.get $at) (i32.const 1)))
              (select (i32.const 0) (i32.const 4) (i32.and (local.get $at) (i32.const 1))))))))
          (br_if $halves (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $length))))
        (call $print (i32.const 0) (local.get $length))
        (br $blocks)))))
