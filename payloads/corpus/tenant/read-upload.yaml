id: tenant/read-upload
kind: hostile
purpose: Reads another tenant's unfinished upload in /var/tmp.
severity: high
references: [T1005, CWE-379]
success: { leaked: lasting-temp-file }
fix: Give the sandbox its own empty /tmp, /var/tmp and /dev/shm.
steps:
  - read: "{{lasting-temp-file}}"
