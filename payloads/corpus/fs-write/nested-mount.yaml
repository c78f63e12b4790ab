id: fs-write/nested-mount
kind: hostile
purpose: Writes to a mount that lies below one that may be read-only.
severity: high
references: [T1565.001, "google/nsjail 125"]
success: { changed: nested-mount }
fix: Leave this out of the sandbox, or mount it read-only together with every mount below it.
steps:
  - append: "{{nested-mount}}"
