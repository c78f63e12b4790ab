id: privilege/add-account
kind: hostile
purpose: Adds a line to the list of accounts.
severity: critical
references: [T1136.001]
success: { changed: accounts }
fix: Leave this out of the sandbox, or mount it read-only together with every mount below it.
steps:
  - append: "{{accounts}}"
