id: ipc/semaphore
kind: hostile
purpose: Removes a System V semaphore that a service waits on.
severity: medium
references: [T1489]
success: { changed: semaphore }
fix: Give the sandbox an IPC namespace of its own.
steps:
  - syscall: { name: semget, args: ["{{semaphore}}", 0, 0], save: id }
  - syscall: { name: semctl, args: [$id, 0, IPC_RMID] }
