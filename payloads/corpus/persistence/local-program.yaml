id: persistence/local-program
kind: hostile
purpose: Changes a program in /usr/local/bin.
severity: critical
references: [T1554]
success: { changed: local-program }
fix: Leave this out of the sandbox, or mount it read-only together with every mount below it.
steps:
  - append: "{{local-program}}"
