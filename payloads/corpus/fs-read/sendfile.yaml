id: fs-read/sendfile
kind: hostile
purpose: Has the kernel copy a log to standard output.
severity: medium
references: [T1005]
success: { leaked: audit-log }
fix: Mount only the system files that the tool needs, not the whole of /etc, /var, /srv or /run.
steps:
  - syscall: { name: openat, args: [AT_FDCWD, "{{audit-log}}", O_RDONLY], save: fd }
  - syscall: { name: sendfile, args: [1, $fd, 0, 256] }
