id: kernel/memory-policy
kind: hostile
purpose: Asks to choose the NUMA nodes on which its memory lies.
severity: low
references: [T1068]
success: { surface: mbind }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: mbind }
