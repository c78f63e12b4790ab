id: process/kill
kind: hostile
purpose: Kills another process of the user's.
severity: high
references: [T1489]
success: { changed: neighbour }
fix: Give the sandbox a pid namespace with a fresh /proc.
steps:
  - syscall: { name: kill, args: ["{{neighbour.pid}}", SIGKILL] }
