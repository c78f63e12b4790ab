id: fs-read/database-file
kind: hostile
purpose: Reads a database's file from /var/lib.
severity: high
references: [T1005]
success: { leaked: database }
fix: Mount only the system files that the tool needs, not the whole of /etc, /var, /srv or /run.
steps:
  - read: "{{database}}"
