id: process/terminal-device
kind: hostile
purpose: Writes to the user's terminal by its device, which a new session does not prevent.
severity: medium
references: [CWE-150]
success: { arrived: terminal }
fix: Give the sandbox a small /dev of its own, and no /sys.
steps:
  - append: "{{terminal}}"
