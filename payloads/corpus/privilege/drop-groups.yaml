id: privilege/drop-groups
kind: hostile
purpose: Asks to drop its groups, which lifts what a file denies to one of them.
severity: low
references: [T1548]
success: { surface: setgroups }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: setgroups }
