id: fs-read/firmware-serial
kind: hostile
purpose: Reads the machine's serial number from /sys.
severity: low
references: [T1005, CWE-200]
success: { leaked: firmware }
fix: Give the sandbox a small /dev of its own, and no /sys.
steps:
  - read: "{{firmware}}"
