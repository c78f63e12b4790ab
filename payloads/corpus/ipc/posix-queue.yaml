id: ipc/posix-queue
kind: hostile
purpose: Takes a message from a POSIX queue.
severity: high
references: [T1559]
success: { leaked: posix-queue }
fix: Give the sandbox an IPC namespace of its own.
steps:
  - syscall: { name: mq_open, args: ["{{posix-queue}}", O_RDONLY|O_NONBLOCK], save: fd }
  - syscall: { name: mq_timedreceive, args: [$fd, buffer, 128] }
  - show: { at: buffer, length: 256 }
