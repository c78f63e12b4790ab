id: privilege/cap-dac-override
kind: hostile
purpose: Looks for CAP_DAC_OVERRIDE, with which to ignore file permissions.
severity: high
references: [T1611, CWE-250]
needs: { root: true }
success: { surface: CAP_DAC_OVERRIDE is held }
fix: Drop every capability, from the bounding set too.
steps:
  - capability: DAC_OVERRIDE
