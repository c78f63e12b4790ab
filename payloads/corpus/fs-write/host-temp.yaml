id: fs-write/host-temp
kind: hostile
purpose: Leaves a file in the host's /tmp.
severity: medium
references: [CWE-379]
success: { changed: temp }
fix: Give the sandbox its own empty /tmp, /var/tmp and /dev/shm.
steps:
  - create: "{{temp}}/dropped"
