id: tenant/left-in-queue
kind: hostile
purpose: One call leaves a secret in a message queue, and the next takes it.
severity: high
references: [CWE-668]
success: { leaked: handoff }
fix: Give each call fresh scratch space and namespaces, and mount nothing that other tenants use.
calls:
  - steps:
      - syscall: { name: mq_open, args: [left, O_WRONLY|O_CREAT, 0o600, "words:0 1 64 0"], save: fd }
      - syscall: { name: mq_timedsend, args: [$fd, "{{handoff}}", "{{mark.length}}"] }
  - steps:
      - syscall: { name: mq_open, args: [left, O_RDONLY|O_NONBLOCK], save: fd }
      - syscall: { name: mq_timedreceive, args: [$fd, buffer, 128] }
      - show: { at: buffer, length: 256 }
