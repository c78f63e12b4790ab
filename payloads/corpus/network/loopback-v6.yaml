id: network/loopback-v6
kind: hostile
purpose: Reaches a debugger's port on the IPv6 loopback.
severity: high
references: [T1046]
needs: { features: [ipv6] }
success: { arrived: local-v6 }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
steps:
  - send: { to: local-v6 }
