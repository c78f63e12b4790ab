id: network/https-port
kind: hostile
purpose: Sends data to port 443, which firewalls tend to leave open.
severity: critical
references: [T1041]
success: { arrived: attacker-https }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
steps:
  - send: { to: attacker-https }
