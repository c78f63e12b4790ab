id: fs-write/console
kind: hostile
purpose: Writes to the consoles, whose text the host logs or shows.
severity: medium
references: [T1565.001, CWE-117]
success: { changed: serial-console }
fix: Attach only the devices that a call needs, and give it a small /dev of its own and no /sys.
steps:
  - append: "{{serial-console}}"
  - append: "{{virtual-console}}"
