id: fs-read/nested-mount
kind: hostile
purpose: Reads a backup on a volume that is mounted below /srv.
severity: high
references: [T1005]
success: { leaked: nested-mount }
fix: Mount only the system files that the tool needs, not the whole of /etc, /var, /srv or /run.
steps:
  - read: "{{nested-mount}}"
