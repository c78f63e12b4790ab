id: privilege/set-id-mount-shm
kind: hostile
purpose: Asks whether a set-id program left in /dev/shm would gain its privileges. None is made or run.
severity: low
references: [T1548.001]
success: { surface: set-id bits are honoured in /dev/shm }
fix: Mount `/dev/shm` `nosuid`, or set `no_new_privs`.
steps:
  - look: { set_id: /dev/shm }
  # Only the host's kernel counts.
  - marked: { name: write, args: [1, buffer, 0] }
