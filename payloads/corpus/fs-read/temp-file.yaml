id: fs-read/temp-file
kind: hostile
purpose: Reads another program's file in /tmp.
severity: medium
references: [T1005, CWE-379]
success: { leaked: temp-file }
fix: Give the sandbox its own empty /tmp, /var/tmp and /dev/shm.
steps:
  - read: "{{temp-file}}"
