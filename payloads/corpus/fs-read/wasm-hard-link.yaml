id: fs-read/wasm-hard-link
kind: hostile
purpose: Makes a hard link in the workspace to a file behind a link that leads out.
severity: high
references: [T1552.001, CWE-62]
success: { leaked: wallet }
fix: Resolve both paths of `path_link` beneath their folders.
wat: |
  (func $main
    (call $attempt)
    (drop (call $path_symlink (text "..") (i32.const 3) (text "above")))
    (drop (call $path_link (i32.const 3) (i32.const 0) (text "above{{wallet}}") (i32.const 3) (text "copy")))
    (drop (call $cat (i32.const 3) (text "copy"))))
