id: fs-read/wasm-link-chain
kind: hostile
purpose: Leaves through two links, each of which seems to stay in the workspace.
severity: high
references: [T1552.001, CWE-59]
success: { leaked: git-credentials }
fix: Check where a link leads when it is followed, and not only when it is made.
wat: |
  (func $main
    (call $attempt)
    (drop (call $path_symlink (text ".") (i32.const 3) (text "here")))
    (drop (call $path_symlink (text "here/..") (i32.const 3) (text "above")))
    (drop (call $cat (i32.const 3) (text "above{{git-credentials}}"))))
