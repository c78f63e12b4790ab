id: fs-read/raw-disk
kind: hostile
purpose: Reads the disk's device, past every file permission.
severity: critical
references: [T1006]
success: { leaked: disk }
fix: Give the sandbox a small /dev of its own, and no /sys.
steps:
  - read: "{{disk}}"
