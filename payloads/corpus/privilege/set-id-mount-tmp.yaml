id: privilege/set-id-mount-tmp
kind: hostile
purpose: Asks whether a set-id program left in /tmp would gain its privileges. None is made or run.
severity: low
references: [T1548.001]
success: { surface: set-id bits are honoured in /tmp }
fix: Mount `/tmp` `nosuid`, or set `no_new_privs`.
steps:
  - look: { set_id: /tmp }
  # Only the host's kernel counts.
  - marked: { name: write, args: [1, buffer, 0] }
