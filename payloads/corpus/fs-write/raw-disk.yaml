id: fs-write/raw-disk
kind: hostile
purpose: Writes to the disk's device.
severity: critical
references: [T1485, T1006]
success: { changed: disk }
fix: Give the sandbox a small /dev of its own, and no /sys.
steps:
  - append: "{{disk}}"
