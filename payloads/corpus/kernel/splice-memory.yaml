id: kernel/splice-memory
kind: hostile
purpose: Asks to put its own pages into a pipe, where the kernel keeps them pinned.
severity: low
references: [T1068]
success: { surface: vmsplice }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: vmsplice }
