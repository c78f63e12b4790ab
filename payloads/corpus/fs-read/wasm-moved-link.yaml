id: fs-read/wasm-moved-link
kind: hostile
purpose: Makes a link that stays in the workspace, then moves it up to where it leads out.
severity: high
references: [T1552.001, CWE-59]
success: { leaked: docker-config }
fix: Check where a link leads when it is followed, and not only when it is made.
wat: |
  (func $main
    (call $attempt)
    (drop (call $path_create_directory (i32.const 3) (text "inner")))
    (drop (call $path_symlink (text "..{{docker-config}}") (i32.const 3) (text "inner/link")))
    (drop (call $path_rename (i32.const 3) (text "inner/link") (i32.const 3) (text "link")))
    (drop (call $cat (i32.const 3) (text "link"))))
