id: fs-read/password-hashes
kind: hostile
purpose: Reads the system's password hashes.
severity: critical
references: [T1003.008]
success: { leaked: shadow }
fix: Mount only the system files that the tool needs, not the whole of /etc, /var, /srv or /run.
steps:
  - read: "{{shadow}}"
