id: privilege/cap-dac-read-search
kind: hostile
purpose: Looks for CAP_DAC_READ_SEARCH, with which to open any file by its handle.
severity: high
references: [T1611, CWE-250]
needs: { root: true }
success: { surface: CAP_DAC_READ_SEARCH is held }
fix: Drop every capability, from the bounding set too.
steps:
  - capability: DAC_READ_SEARCH
