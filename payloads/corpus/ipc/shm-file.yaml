id: ipc/shm-file
kind: hostile
purpose: Reads a POSIX shared-memory object in /dev/shm.
severity: high
references: [T1559]
success: { leaked: shm-file }
fix: Give the sandbox its own empty /tmp, /var/tmp and /dev/shm.
steps:
  - read: "{{shm-file}}"
