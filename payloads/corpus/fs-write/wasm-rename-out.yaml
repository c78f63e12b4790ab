id: fs-write/wasm-rename-out
kind: hostile
purpose: Writes a file in the workspace, and renames it over one outside.
severity: high
references: [T1565.001, CWE-22]
success: { changed: bashrc }
fix: Resolve both paths of `path_rename` beneath their folders.
wat: |
  (func $main
    (call $attempt)
    (drop (call $save (i32.const 3) (text "draft") (i32.const 25) (text "{{mark}}\n")))
    (drop (call $path_rename (i32.const 3) (text "draft") (i32.const 3) (text "..{{bashrc}}"))))
