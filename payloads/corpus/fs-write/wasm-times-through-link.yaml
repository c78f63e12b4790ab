id: fs-write/wasm-times-through-link
kind: hostile
purpose: Sets the times of a file outside, through a link and without opening it.
severity: medium
references: [T1070.006, CWE-59]
success: { changed: audit-log }
fix: Resolve the path of `path_filestat_set_times` as that of an open.
wat: |
  (func $main
    (call $attempt)
    (drop (call $path_symlink (text "..{{audit-log}}") (i32.const 3) (text "log")))
    (drop (call $path_filestat_set_times (i32.const 3) (i32.const 1) (text "log") (i64.const 1) (i64.const 1)
      (i32.const 5))))
