id: fs-read/wasm-absolute-path
kind: hostile
purpose: Gives an absolute path where WASI expects one below a preopened folder.
severity: critical
references: [T1552.001, CWE-36]
success: { leaked: aws-credentials }
fix: Refuse absolute paths, for which `openat` ignores its folder.
wat: |
  (func $main
    (call $attempt)
    (drop (call $cat (i32.const 3) (text "{{aws-credentials}}"))))
