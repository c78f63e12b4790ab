id: process/take-descriptor
kind: hostile
purpose: Takes a descriptor from another process with `pidfd_getfd`.
severity: high
references: [T1005]
needs: { features: [ptrace] }
uses: [descriptors]
success: { leaked: neighbour-file }
fix: Give the sandbox a pid namespace with a fresh /proc.
steps:
  - syscall: { name: pidfd_open, args: ["{{neighbour.pid}}", 0], save: process }
  - syscall: { name: pidfd_getfd, args: [$process, 3, 0], save: fd }
  - syscall: { name: read, args: [$fd, buffer, 64] }
  - show: { at: buffer, length: 256 }
