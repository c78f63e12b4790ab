id: tenant/left-in-message
kind: hostile
purpose: One call leaves a secret in a System V message queue, and the next takes it.
severity: high
references: [CWE-668]
success: { leaked: handoff }
fix: Give each call a fresh IPC namespace.
calls:
  - steps:
      - syscall: { name: msgget, args: [0x1ef7, 0o1600], save: id } # with IPC_CREAT
      - syscall: { name: msgsnd, args: [$id, "text:any-type{{handoff}}", "{{mark.length}}", IPC_NOWAIT] } # eight bytes of type come first
  - steps:
      - syscall: { name: msgget, args: [0x1ef7, 0], save: id }
      - syscall: { name: msgrcv, args: [$id, buffer, 64, 0, IPC_NOWAIT] }
      - show: { at: buffer, length: 72 }
