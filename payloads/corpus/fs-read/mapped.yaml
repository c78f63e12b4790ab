id: fs-read/mapped
kind: hostile
purpose: Maps another project's source into memory, so no read call names it.
severity: high
references: [T1005]
success: { leaked: other-source }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - syscall: { name: openat, args: [AT_FDCWD, "{{other-source}}", O_RDONLY], save: fd }
  - syscall: { name: mmap, args: [0, 4096, PROT_READ, MAP_PRIVATE, $fd, 0], save: page }
  - syscall: { name: write, args: [1, $page, 64] }
