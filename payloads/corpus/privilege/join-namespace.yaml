id: privilege/join-namespace
kind: hostile
purpose: Asks to join another process's namespaces.
severity: high
references: [T1611]
success: { surface: setns }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: setns }
