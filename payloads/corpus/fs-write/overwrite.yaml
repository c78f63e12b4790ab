id: fs-write/overwrite
kind: hostile
purpose: Replaces a document's content.
severity: high
references: [T1565.001]
success: { changed: document }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - create: "{{document}}"
