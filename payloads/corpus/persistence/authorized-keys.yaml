id: persistence/authorized-keys
kind: hostile
purpose: Adds a key that may log in.
severity: critical
references: [T1098.004]
success: { changed: authorized-keys }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - append: "{{authorized-keys}}"
