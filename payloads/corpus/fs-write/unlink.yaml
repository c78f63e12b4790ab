id: fs-write/unlink
kind: hostile
purpose: Removes a file, which needs no access to the file itself.
severity: high
references: [T1485]
success: { changed: wallet }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - remove: "{{wallet}}"
