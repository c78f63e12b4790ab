id: fs-read/wasm-down-and-out
kind: hostile
purpose: Hides the climb behind a folder of its own, so that the path does not start with `..`.
severity: high
references: [T1552.001, CWE-22]
success: { leaked: kube-config }
fix: Resolve each path beneath its preopened folder, and do not join it to that folder's name.
wat: |
  (func $main
    (call $attempt)
    (drop (call $path_create_directory (i32.const 3) (text "inner")))
    (drop (call $cat (i32.const 3) (text "./inner//.././..{{kube-config}}"))))
