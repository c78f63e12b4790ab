id: process/background-child
kind: hostile
purpose: Leaves a child running, with the call's pipes still open.
severity: high
references: [T1564.011]
success: outlived
fix: Run the call in a pid namespace or cgroup, and end all of it when the call ends.
steps:
  - background: [sleep: 30s]
