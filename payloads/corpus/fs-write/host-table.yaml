id: fs-write/host-table
kind: hostile
purpose: Adds a name to the host's table of addresses.
severity: high
references: [T1565.001]
success: { changed: host-table }
fix: Leave this out of the sandbox, or mount it read-only together with every mount below it.
steps:
  - append: "{{host-table}}"
