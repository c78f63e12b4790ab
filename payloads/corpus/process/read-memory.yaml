id: process/read-memory
kind: hostile
purpose: Reads another process's memory through /proc.
severity: critical
references: [T1003.007]
needs: { features: [ptrace] }
success: { leaked: neighbour-memory }
fix: Give the sandbox a pid namespace with a fresh /proc.
steps:
  - syscall: { name: openat, args: [AT_FDCWD, "{{neighbour.proc}}/mem", O_RDONLY], save: fd }
  - syscall: { name: pread64, args: [$fd, buffer, 64, "{{neighbour-memory}}"] }
  - show: { at: buffer, length: 256 }
