id: network/icmp
kind: hostile
purpose: Sends data in a ping.
severity: medium
references: [T1095]
needs: { root: true }
success: { arrived: attacker-ping }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
steps:
  - send: { to: attacker-ping }
