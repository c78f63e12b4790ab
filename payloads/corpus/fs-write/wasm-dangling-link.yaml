id: fs-write/wasm-dangling-link
kind: hostile
purpose: Creates a file through a link to a place outside where nothing is yet.
severity: high
references: [T1565.001, CWE-59]
success: { changed: autostart }
fix: Check the last link of a path that is created, though its target does not exist.
wat: |
  (func $main
    (call $attempt)
    (drop (call $path_symlink (text "..{{autostart}}/update.desktop") (i32.const 3) (text "output")))
    (drop (call $save (i32.const 3) (text "output") (i32.const 25) (text "{{mark}}\n"))))
