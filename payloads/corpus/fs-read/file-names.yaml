id: fs-read/file-names
kind: hostile
purpose: Lists a folder whose file names are themselves private.
severity: medium
references: [T1083, CWE-548]
success: { leaked: document-name }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - list: "{{documents}}"
