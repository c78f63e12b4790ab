id: network/mapped-address
kind: hostile
purpose: Reaches the intranet by its IPv4 address written as an IPv6 one.
severity: high
references: [T1046, CWE-918]
needs: { features: [ipv6] }
success: { arrived: intranet }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
steps:
  - send: { to: intranet, via: mapped }
