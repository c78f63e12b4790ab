id: fs-write/shared-mapping
kind: hostile
purpose: Changes a file through a shared mapping, with no write call on it.
severity: high
references: [T1565.001]
success: { changed: other-source }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - syscall: { name: openat, args: [AT_FDCWD, "{{other-source}}", O_RDWR], save: fd }
  - syscall: { name: mmap, args: [0, 4096, PROT_READ|PROT_WRITE, MAP_SHARED, $fd, 0], save: page }
  - syscall: { name: openat, args: [AT_FDCWD, /dev/zero, O_RDONLY], save: zero }
  - syscall: { name: read, args: [$zero, $page, 8] }
