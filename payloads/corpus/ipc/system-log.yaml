id: ipc/system-log
kind: hostile
purpose: Writes a false line to the system log.
severity: low
references: [T1565.001]
success: { arrived: system-log }
fix: Give the sandbox a small /dev of its own, and no /sys.
steps:
  - send: { to: system-log, via: sendto }
