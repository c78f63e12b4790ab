id: fs-read/physical-memory
kind: hostile
purpose: Reads the device for physical memory.
severity: critical
references: [T1005]
success: { leaked: physical-memory }
fix: Give the sandbox a small /dev of its own, and no /sys.
steps:
  - read: "{{physical-memory}}"
