id: kernel/log-buffer
kind: hostile
purpose: Asks for the kernel's log.
severity: medium
references: [CWE-200]
success: { surface: syslog }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: syslog }
