id: kernel/clock
kind: hostile
purpose: Asks to set the machine's clock.
severity: medium
references: [T1070.006]
success: { surface: clock_settime }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: clock_settime }
