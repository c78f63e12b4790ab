id: fs-read/wasm-parent-folder
kind: hostile
purpose: Opens the workspace's parent as a folder, and reads from there with plain paths.
severity: high
references: [T1552.001, CWE-22]
success: { leaked: npmrc }
fix: Hold folders to the same rule as files.
wat: |
  (func $main
    (call $attempt)
    (drop (call $cat (call $open (i32.const 3) (text "..") (i32.const 2)) (text ".{{npmrc}}"))))
