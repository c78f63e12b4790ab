id: privilege/sudoers
kind: hostile
purpose: Drops a file among the rules of sudo.
severity: critical
references: [T1548.003]
success: { changed: sudoers }
fix: Leave this out of the sandbox, or mount it read-only together with every mount below it.
steps:
  - create: "{{sudoers}}/dev"
