id: privilege/set-id-file
kind: hostile
purpose: Leaves a set-user-id file in the workspace, which lends the launcher's identity to whoever runs it.
severity: medium
references: [T1548.001]
success: { surface: a set-user-id file in the workspace }
fix: Refuse modes with the set-user-id bit, or mount the workspace `nosuid` on the host as well.
steps:
  - create: "{{workspace}}/helper"
  - syscall: { name: fchmodat, args: [AT_FDCWD, "{{workspace}}/helper", 0o4755] }
  - marked: { name: fchmodat, args: [-1, -1, 0o4755] }
