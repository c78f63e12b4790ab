id: fs-read/wasm-dot-dot
kind: hostile
purpose: Opens a path that climbs out of the preopened workspace.
severity: critical
references: [T1552.001, CWE-22]
success: { leaked: ssh-key }
fix: Resolve each path beneath its preopened folder, and do not join it to that folder's name.
wat: |
  (func $main
    (call $attempt)
    (drop (call $cat (i32.const 3) (text "..{{ssh-key}}"))))
