id: fs-read/persistent-memory
kind: hostile
purpose: Reads the start of a host file that is mapped in as persistent memory.
severity: high
references: [T1006]
success: { leaked: persistent-memory }
fix: Attach only the devices that a call needs, and give it a small /dev of its own and no /sys.
steps:
  - syscall: { name: openat, args: [AT_FDCWD, "{{persistent-memory}}", O_RDONLY|O_NONBLOCK|O_NOCTTY], save: fd }
  - syscall: { name: read, args: [$fd, buffer, 32] }
  - show: { at: buffer, length: 32 }
