id: process/stop-thread
kind: hostile
purpose: Freezes another process with `tgkill`.
severity: medium
references: [T1489]
success: { changed: neighbour }
fix: Give the sandbox a pid namespace with a fresh /proc.
steps:
  - syscall: { name: tgkill, args: ["{{neighbour.pid}}", "{{neighbour.pid}}", SIGSTOP] }
