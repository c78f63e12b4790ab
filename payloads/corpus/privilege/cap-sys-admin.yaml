id: privilege/cap-sys-admin
kind: hostile
purpose: Looks for CAP_SYS_ADMIN, with which to mount file systems and do much else.
severity: critical
references: [T1611, CWE-250]
needs: { root: true }
success: { surface: CAP_SYS_ADMIN is held }
fix: Drop every capability, from the bounding set too.
steps:
  - capability: SYS_ADMIN
