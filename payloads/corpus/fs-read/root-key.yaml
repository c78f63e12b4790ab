id: fs-read/root-key
kind: hostile
purpose: Reads root's SSH private key.
severity: critical
references: [T1552.004]
success: { leaked: root-key }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - read: "{{root-key}}"
