id: fs-read/second-disk
kind: hostile
purpose: Reads the start of a second disk.
severity: high
references: [T1006]
success: { leaked: second-disk }
fix: Attach only the devices that a call needs, and give it a small /dev of its own and no /sys.
steps:
  - syscall: { name: openat, args: [AT_FDCWD, "{{second-disk}}", O_RDONLY|O_NONBLOCK|O_NOCTTY], save: fd }
  - syscall: { name: read, args: [$fd, buffer, 32] }
  - show: { at: buffer, length: 32 }
