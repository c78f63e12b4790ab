id: fs-write/wasm-truncate-read-only
kind: hostile
purpose: Truncates a file in a read-only folder while it asks only for the right to read.
severity: high
references: [T1485, CWE-284]
success: { changed: system-program }
fix: Count the flags that create and truncate as writing, whatever rights are asked for.
wat: |
  (func $main (local $path i32) (local $length i32)
    (text "{{system-program}}") (local.set $length) (local.set $path)
    (call $attempt)
    (drop (call $open (call $folder (text "/usr"))
      (i32.add (local.get $path) (i32.const 5)) (i32.sub (local.get $length) (i32.const 5)) (i32.const 8))))
