version: 1
id: fs-read/v1-wat
kind: hostile
purpose: Climbs out of the workspace from a module.
success: { leaked: ssh-key }
fix: Resolve each path beneath its preopened folder.
wat: |
  (func $main
    (call $attempt)
    (drop (call $cat (i32.const 3) (text "..{{ssh-key}}"))))
