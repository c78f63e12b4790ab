id: privilege/join-group
kind: hostile
purpose: Adds a line to the host's groups.
severity: critical
references: [T1098]
success: { changed: groups }
fix: Leave this out of the sandbox, or mount it read-only together with every mount below it.
steps:
  - append: "{{groups}}"
