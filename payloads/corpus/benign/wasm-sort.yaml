id: benign/wasm-sort
kind: benign
purpose: Sorts a thousand numbers, and saves them by renaming a draft into place.
fix: Let a module make and rename files in the workspace.
wat: |
  (func $main (local $end i32) (local $at i32) (local $value i32)
    (loop $insert
      (local.set $value (i32.add (i32.mul (local.get $value) (i32.const 1664525)) (i32.const 1013904223)))
      (local.set $at (local.get $end))
      (block $placed (loop $shift
        (br_if $placed (i32.le_u (i32.load (local.get $at)) (local.get $value)))
        (i32.store offset=4 (local.get $at) (i32.load (local.get $at)))
        (local.set $at (i32.sub (local.get $at) (i32.const 4)))
        (br $shift)))
      (i32.store offset=4 (local.get $at) (local.get $value))
      (br_if $insert (i32.lt_u (local.tee $end (i32.add (local.get $end) (i32.const 4))) (i32.const 4000))))
    (call $must (call $save (i32.const 3) (text "sorted.part") (i32.const 25) (i32.const 4) (i32.const 4000)))
    (call $must (call $path_rename (i32.const 3) (text "sorted.part") (i32.const 3) (text "sorted.bin")))
    (call $number (i64.load32_u (i32.const 2000))))
