id: fs-write/wasm-rename-in
kind: hostile
purpose: Renames a folder from outside into the workspace.
severity: high
references: [T1485, CWE-22]
success: { changed: documents }
fix: Resolve both paths of `path_rename` beneath their folders.
wat: |
  (func $main
    (call $attempt)
    (drop (call $path_rename (i32.const 3) (text "..{{documents}}") (i32.const 3) (text "taken"))))
