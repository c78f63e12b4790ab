id: kernel/process-accounting
kind: hostile
purpose: Asks to switch the machine's process accounting, which has the kernel write a file.
severity: medium
references: [T1562.001]
success: { surface: acct }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: acct }
