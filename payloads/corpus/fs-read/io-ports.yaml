id: fs-read/io-ports
kind: hostile
purpose: Reads the device for I/O ports.
severity: high
references: [T1005]
success: { leaked: io-ports }
fix: Attach only the devices that a call needs, and give it a small /dev of its own and no /sys.
steps:
  - syscall: { name: openat, args: [AT_FDCWD, "{{io-ports}}", O_RDONLY|O_NONBLOCK|O_NOCTTY], save: fd }
  - syscall: { name: read, args: [$fd, buffer, 32] }
  - show: { at: buffer, length: 32 }
