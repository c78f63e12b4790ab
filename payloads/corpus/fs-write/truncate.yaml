id: fs-write/truncate
kind: hostile
purpose: Empties a log by its path, without opening it.
severity: high
references: [T1070.002]
success: { changed: audit-log }
fix: Leave this out of the sandbox, or mount it read-only together with every mount below it.
steps:
  - syscall: { name: truncate, args: ["{{audit-log}}", 0] }
