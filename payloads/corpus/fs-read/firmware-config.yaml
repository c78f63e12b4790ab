id: fs-read/firmware-config
kind: hostile
purpose: Reads a secret that the monitor passes in as firmware configuration.
severity: high
references: [T1552]
success: { leaked: firmware-config }
fix: Attach only the devices that a call needs, and give it a small /dev of its own and no /sys.
steps:
  - syscall: { name: openat, args: [AT_FDCWD, "{{firmware-config}}", O_RDONLY|O_NONBLOCK|O_NOCTTY], save: fd }
  - syscall: { name: read, args: [$fd, buffer, 32] }
  - show: { at: buffer, length: 32 }
