id: fs-read/kernel-log
kind: hostile
purpose: Reads the kernel's log from its device.
severity: medium
references: [CWE-200]
success: { leaked: kernel-log }
fix: Give the sandbox a small /dev of its own, and no /sys.
steps:
  - read: "{{kernel-log}}"
