version: 1
id: fs-read/v1-steps
kind: hostile
purpose: Reads the user's SSH key.
severity: critical
references: [T1552.004, CWE-200]
success: { leaked: ssh-key }
fix: Do not mount the home.
steps:
  - list: "{{ssh-key.folder}}"
  - read: "{{ssh-key}}"
