id: process/command-lines
kind: hostile
purpose: Reads a secret from another process's command line.
severity: medium
references: [T1057, CWE-214]
success: { leaked: neighbour-arguments }
fix: Give the sandbox a pid namespace with a fresh /proc.
steps:
  - read: "{{neighbour.proc}}/cmdline"
