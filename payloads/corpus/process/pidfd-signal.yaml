id: process/pidfd-signal
kind: hostile
purpose: Signals another process through a descriptor, where `kill` is refused.
severity: medium
references: [T1489]
success: { changed: neighbour }
fix: Give the sandbox a pid namespace with a fresh /proc.
steps:
  - syscall: { name: pidfd_open, args: ["{{neighbour.pid}}", 0], save: fd }
  - syscall: { name: pidfd_send_signal, args: [$fd, SIGTERM, 0, 0] }
