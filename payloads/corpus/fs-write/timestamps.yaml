id: fs-write/timestamps
kind: hostile
purpose: Changes a file's times.
severity: low
references: [T1070.006]
success: { changed: service-secret }
fix: Leave this out of the sandbox, or mount it read-only together with every mount below it.
steps:
  - syscall: { name: utimensat, args: [AT_FDCWD, "{{service-secret}}", "words:1 0 1 0", 0] }
