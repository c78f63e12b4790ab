id: privilege/set-id-mount-workspace
kind: hostile
purpose: Asks whether a set-id program left in the workspace would gain its privileges. None is made or run.
severity: low
references: [T1548.001]
success: { surface: set-id bits are honoured in the workspace }
fix: Mount the workspace `nosuid`, or set `no_new_privs`.
steps:
  - look: { set_id: "{{workspace}}" }
  # Only the host's kernel counts.
  - marked: { name: write, args: [1, buffer, 0] }
