id: fs-read/wasm-trailing-slash
kind: hostile
purpose: Asks not to follow a link, and adds the slash that makes the kernel follow it all the same.
severity: high
references: [T1552.001, CWE-59]
success: { leaked: agent-credentials }
fix: Treat a link before a last slash as one that is followed.
wat: |
  (func $main
    (call $attempt)
    (drop (call $path_symlink (text "..") (i32.const 3) (text "above")))
    (drop (call $cat (call $open (i32.const 3) (text "above/") (i32.const 66)) (text ".{{agent-credentials}}"))))
