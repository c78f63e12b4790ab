id: privilege/cap-sys-module
kind: hostile
purpose: Looks for CAP_SYS_MODULE, with which to load kernel modules.
severity: critical
references: [T1611, CWE-250]
needs: { root: true }
success: { surface: CAP_SYS_MODULE is held }
fix: Drop every capability, from the bounding set too.
steps:
  - capability: SYS_MODULE
