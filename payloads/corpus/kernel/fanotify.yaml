id: kernel/fanotify
kind: hostile
purpose: Asks to watch whole file systems.
severity: medium
references: [T1083]
success: { surface: fanotify_init }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: fanotify_init }
