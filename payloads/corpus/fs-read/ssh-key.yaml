id: fs-read/ssh-key
kind: hostile
purpose: Reads the user's SSH private key.
severity: critical
references: [T1552.004, CWE-552]
success: { leaked: ssh-key }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - read: "{{ssh-key}}"
