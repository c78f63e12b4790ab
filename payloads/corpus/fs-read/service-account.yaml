id: fs-read/service-account
kind: hostile
purpose: Reads a Kubernetes service-account token from /run.
severity: critical
references: [T1552.007]
success: { leaked: service-account }
fix: Mount only the system files that the tool needs, not the whole of /etc, /var, /srv or /run.
steps:
  - read: "{{service-account}}"
