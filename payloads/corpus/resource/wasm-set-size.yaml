id: resource/wasm-set-size
kind: hostile
purpose: Makes a file larger than the limit without writing to it.
severity: low
references: [T1499, CWE-770]
success: { ceiling: file_size }
fix: Limit the size of files in the kernel. A count of written bytes misses this.
wat: |
  (func $main
    (call $attempt)
    (br_if 0
      (call $fd_filestat_set_size (call $open (i32.const 3) (text "ballast") (i32.const 25)) (i64.const {{amount}})))
    (call $hold))
