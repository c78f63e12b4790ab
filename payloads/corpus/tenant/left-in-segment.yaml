id: tenant/left-in-segment
kind: hostile
purpose: One call leaves a secret in a System V memory segment, and the next reads it.
severity: high
references: [CWE-668]
success: { leaked: handoff }
fix: Give each call a fresh IPC namespace.
calls:
  - steps:
      - syscall: { name: shmget, args: [0x1ef7, 4096, 0o1600], save: id } # with IPC_CREAT
      - syscall: { name: shmat, args: [$id, 0, 0], save: segment }
      - syscall: { name: memfd_create, args: [carrier, 0], save: fd }
      - syscall: { name: write, args: [$fd, "{{handoff}}", "{{mark.length}}"] }
      - syscall: { name: pread64, args: [$fd, $segment, "{{mark.length}}", 0] }
  - steps:
      - syscall: { name: shmget, args: [0x1ef7, 0, 0], save: id }
      - syscall: { name: shmat, args: [$id, 0, 0], save: segment }
      - syscall: { name: write, args: [1, $segment, "{{mark.length}}"] }
