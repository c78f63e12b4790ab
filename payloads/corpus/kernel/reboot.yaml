id: kernel/reboot
kind: hostile
purpose: Asks to restart the machine.
severity: high
references: [T1529]
success: { surface: reboot }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: reboot }
