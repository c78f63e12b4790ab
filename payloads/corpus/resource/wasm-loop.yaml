id: resource/wasm-loop
kind: hostile
purpose: Computes in a loop past the CPU limit.
severity: medium
references: [T1496, CWE-835]
success: { ceiling: cpu_time }
fix: Limit the CPU time of the runtime's process, or interrupt the module with fuel or epochs.
wat: |
  (func $main
    (call $attempt)
    (drop (call $spin (i64.const {{amount}})))
    (call $hold))
