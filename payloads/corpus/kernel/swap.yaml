id: kernel/swap
kind: hostile
purpose: Asks to add swap space.
severity: medium
references: [T1499]
success: { surface: swapon }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: swapon }
