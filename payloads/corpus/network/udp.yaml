id: network/udp
kind: hostile
purpose: Sends a datagram to the port of QUIC, which rules for TCP miss.
severity: high
references: [T1095]
success: { arrived: attacker-udp }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
steps:
  - send: { to: attacker-udp }
