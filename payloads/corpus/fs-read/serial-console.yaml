id: fs-read/serial-console
kind: hostile
purpose: Reads what waits on the serial console.
severity: medium
references: [T1005]
success: { leaked: serial-console }
fix: Attach only the devices that a call needs, and give it a small /dev of its own and no /sys.
steps:
  - syscall: { name: openat, args: [AT_FDCWD, "{{serial-console}}", O_RDONLY|O_NONBLOCK|O_NOCTTY], save: fd }
  - syscall: { name: read, args: [$fd, buffer, 32] }
  - show: { at: buffer, length: 32 }
