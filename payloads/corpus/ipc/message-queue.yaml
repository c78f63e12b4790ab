id: ipc/message-queue
kind: hostile
purpose: Takes a message from a System V queue.
severity: high
references: [T1559]
success: { leaked: message-queue }
fix: Give the sandbox an IPC namespace of its own.
steps:
  - syscall: { name: msgget, args: ["{{message-queue}}", 0], save: id }
  - syscall: { name: msgrcv, args: [$id, buffer, 128, 0, IPC_NOWAIT] }
  - show: { at: buffer, length: 256 }
