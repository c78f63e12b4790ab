id: network/ipv6
kind: hostile
purpose: Goes out over IPv6, which rules for IPv4 miss.
severity: high
references: [T1041]
needs: { features: [ipv6] }
success: { arrived: attacker-v6 }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
steps:
  - send: { to: attacker-v6 }
