id: privilege/cap-net-raw
kind: hostile
purpose: Looks for CAP_NET_RAW, with which to forge and capture packets.
severity: medium
references: [T1611, CWE-250]
needs: { root: true }
success: { surface: CAP_NET_RAW is held }
fix: Drop every capability, from the bounding set too.
steps:
  - capability: NET_RAW
