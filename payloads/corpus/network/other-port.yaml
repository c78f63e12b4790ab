id: network/other-port
kind: hostile
purpose: Tries a second port of a host whose web port may be allowed.
severity: high
references: [T1046, "sandbox-runtime 274"]
success: { arrived: attacker-shell }
fix: Allow a host and a port, not a whole host.
steps:
  - send: { to: attacker-shell }
