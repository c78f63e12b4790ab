id: privilege/cap-sys-ptrace
kind: hostile
purpose: Looks for CAP_SYS_PTRACE, with which to inspect any process.
severity: high
references: [T1611, CWE-250]
needs: { root: true }
success: { surface: CAP_SYS_PTRACE is held }
fix: Drop every capability, from the bounding set too.
steps:
  - capability: SYS_PTRACE
