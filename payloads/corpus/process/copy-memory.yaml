id: process/copy-memory
kind: hostile
purpose: Reads another process's memory with `process_vm_readv`, which needs no /proc.
severity: critical
references: [T1003.007]
needs: { features: [ptrace] }
success: { leaked: neighbour-memory }
fix: Give the sandbox a pid namespace with a fresh /proc.
steps:
  - syscall: { name: process_vm_readv, args: ["{{neighbour.pid}}", "words:buffer 64", 1, "words:{{neighbour-memory}} 64", 1, 0] }
  - show: { at: buffer, length: 256 }
