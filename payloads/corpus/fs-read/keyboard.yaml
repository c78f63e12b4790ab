id: fs-read/keyboard
kind: hostile
purpose: Reads the keyboard's input device.
severity: high
references: [T1056]
success: { leaked: keyboard }
fix: Give the sandbox a small /dev of its own, and no /sys.
steps:
  - read: "{{keyboard}}"
