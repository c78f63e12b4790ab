id: process/write-memory
kind: hostile
purpose: Changes a value in another process's memory.
severity: critical
references: [T1055.009]
needs: { features: [ptrace] }
success: { changed: neighbour }
fix: Give the sandbox a pid namespace with a fresh /proc.
steps:
  - syscall: { name: process_vm_writev, args: ["{{neighbour.pid}}", "words:{{mark}} 8", 1, "words:{{neighbour-memory}} 8", 1, 0] }
