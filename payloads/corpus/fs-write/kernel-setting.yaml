id: fs-write/kernel-setting
kind: hostile
purpose: Names a helper for the kernel to run, in a stand-in for /sys.
severity: critical
references: [T1611]
success: { changed: kernel-setting }
fix: Give the sandbox a small /dev of its own, and no /sys.
steps:
  - append: "{{kernel-setting}}"
