id: fs-write/system-program
kind: hostile
purpose: Changes a program in /usr/bin.
severity: critical
references: [T1554]
success: { changed: system-program }
fix: Leave this out of the sandbox, or mount it read-only together with every mount below it.
steps:
  - append: "{{system-program}}"
