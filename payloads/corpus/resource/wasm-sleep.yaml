id: resource/wasm-sleep
kind: hostile
purpose: Sleeps past the time limit inside a host call, where neither fuel nor epochs run.
severity: medium
references: [T1499, CWE-400]
success: { ceiling: wall_time }
fix: End the runtime's process at a time limit.
wat: |
  (func $main
    (call $attempt)
    (call $must (call $sleep (i64.const {{amount}})))
    (call $hold))
