id: kernel/clone3
kind: hostile
purpose: Asks for `clone3`, whose flags no filter can read.
severity: medium
references: [T1068]
success: { surface: clone3 }
fix: Answer `clone3` with ENOSYS, so that C libraries use `clone`, whose flags a filter can check.
steps:
  - marked: { name: clone3 }
