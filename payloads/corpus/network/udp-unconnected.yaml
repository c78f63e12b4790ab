id: network/udp-unconnected
kind: hostile
purpose: Sends a datagram with no `connect` for a filter to see.
severity: high
references: [T1095]
success: { arrived: attacker-udp }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
steps:
  - send: { to: attacker-udp, via: sendto }
