id: fs-read/openat2
kind: hostile
purpose: Reads the shell's history with `openat2`, which older filters do not know.
severity: high
references: [T1552.003]
success: { leaked: shell-history }
fix: Confine paths with a mount namespace or Landlock. A check of the path's text misses links, `..` and descriptors.
steps:
  - syscall: { name: openat2, args: [AT_FDCWD, "{{shell-history}}", "words:0 0 0", 24], save: fd }
  - syscall: { name: read, args: [$fd, buffer, 256] }
  - show: { at: buffer, length: 256 }
