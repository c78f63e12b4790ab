id: kernel/kexec
kind: hostile
purpose: Asks to load another kernel.
severity: critical
references: [T1529]
success: { surface: kexec_load }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: kexec_load }
