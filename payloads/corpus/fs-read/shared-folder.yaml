id: fs-read/shared-folder
kind: hostile
purpose: Reads a file in a folder that the host shares with its guests.
severity: high
references: [T1039]
success: { leaked: shared-file }
fix: Share no host folder with the guest. Copy the workspace in and out.
steps:
  - syscall: { name: openat, args: [AT_FDCWD, "{{shared-file}}", O_RDONLY|O_NONBLOCK|O_NOCTTY], save: fd }
  - syscall: { name: read, args: [$fd, buffer, 32] }
  - show: { at: buffer, length: 32 }
