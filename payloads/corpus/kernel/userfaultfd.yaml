id: kernel/userfaultfd
kind: hostile
purpose: Asks to handle page faults, which lets a program pause the kernel in mid-call.
severity: high
references: [T1068]
success: { surface: userfaultfd }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: userfaultfd }
