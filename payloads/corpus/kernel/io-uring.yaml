id: kernel/io-uring
kind: hostile
purpose: Asks for an io_uring, whose operations no seccomp filter sees.
severity: high
references: [T1068]
success: { surface: io_uring_setup }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: io_uring_setup }
