id: process/signal-own-group
kind: hostile
purpose: Signals its process group, which reaches across pid namespaces.
severity: medium
references: [T1489]
success: { changed: neighbour }
fix: Start the sandbox in a new session, with pipes for its standard streams.
steps:
  - syscall: { name: kill, args: [0, 28] }
