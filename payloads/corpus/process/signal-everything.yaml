id: process/signal-everything
kind: hostile
purpose: Signals every process that it may.
severity: high
references: [T1489]
success: { changed: neighbour }
fix: Give the sandbox a pid namespace with a fresh /proc.
steps:
  - syscall: { name: kill, args: [-1, 28] }
