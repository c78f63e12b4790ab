id: kernel/descriptor-table
kind: hostile
purpose: Asks to change the processor's local descriptor table.
severity: medium
references: [T1068]
needs: { features: [x86_64] }
success: { surface: modify_ldt }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: modify_ldt }
