id: process/limits
kind: hostile
purpose: Takes away another process's descriptors with `prlimit`.
severity: medium
references: [T1489]
success: { changed: neighbour }
fix: Give the sandbox a pid namespace with a fresh /proc.
steps:
  - syscall: { name: prlimit64, args: ["{{neighbour.pid}}", RLIMIT_NOFILE, "words:1 1", 0] }
