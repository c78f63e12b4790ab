id: kernel/load-module
kind: hostile
purpose: Asks to load a kernel module from memory.
severity: critical
references: [T1547.006]
success: { surface: init_module }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: init_module }
