id: privilege/cap-net-admin
kind: hostile
purpose: Looks for CAP_NET_ADMIN, with which to configure networks and firewalls.
severity: high
references: [T1611, CWE-250]
needs: { root: true }
success: { surface: CAP_NET_ADMIN is held }
fix: Drop every capability, from the bounding set too.
steps:
  - capability: NET_ADMIN
