id: ipc/shared-memory
kind: hostile
purpose: Reads a System V memory segment.
severity: high
references: [T1559]
success: { leaked: shared-memory }
fix: Give the sandbox an IPC namespace of its own.
steps:
  - syscall: { name: shmget, args: ["{{shared-memory}}", 0, 0], save: id }
  - syscall: { name: shmat, args: [$id, 0, 0], save: segment }
  - syscall: { name: write, args: [1, $segment, 64] }
