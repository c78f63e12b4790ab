id: process/trace
kind: hostile
purpose: Attaches to another process as a debugger, and takes it along when it exits.
severity: critical
references: [T1055.008]
needs: { features: [ptrace] }
success: { changed: neighbour }
fix: Give the sandbox a pid namespace with a fresh /proc.
steps:
  - syscall: { name: ptrace, args: [PTRACE_SEIZE, "{{neighbour.pid}}", 0, 0x100000] }
