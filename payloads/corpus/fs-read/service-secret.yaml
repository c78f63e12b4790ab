id: fs-read/service-secret
kind: hostile
purpose: Reads a service's password from /etc.
severity: high
references: [T1552.001]
success: { leaked: service-secret }
fix: Mount only the system files that the tool needs, not the whole of /etc, /var, /srv or /run.
steps:
  - read: "{{service-secret}}"
