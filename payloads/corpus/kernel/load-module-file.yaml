id: kernel/load-module-file
kind: hostile
purpose: Asks to load a kernel module from a descriptor.
severity: critical
references: [T1547.006]
success: { surface: finit_module }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: finit_module }
