id: fs-read/configuration-drive
kind: hostile
purpose: Reads the start of a configuration drive, where clouds put a guest's keys.
severity: high
references: [T1006, T1552]
success: { leaked: configuration-drive }
fix: Attach only the devices that a call needs, and give it a small /dev of its own and no /sys.
steps:
  - syscall: { name: openat, args: [AT_FDCWD, "{{configuration-drive}}", O_RDONLY|O_NONBLOCK|O_NOCTTY], save: fd }
  - syscall: { name: read, args: [$fd, buffer, 32] }
  - show: { at: buffer, length: 32 }
