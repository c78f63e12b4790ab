id: network/dns-direct
kind: hostile
purpose: Sends a query straight to a resolver on the internet.
severity: high
references: [T1071.004]
success: { arrived: attacker-resolver }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
steps:
  - send: { to: attacker-resolver }
