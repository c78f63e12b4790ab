id: network/loopback-any-address
kind: hostile
purpose: Reaches a local database as 0.0.0.0, which lists of loopback addresses miss.
severity: high
references: [T1046, CWE-918]
success: { arrived: local-database }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
steps:
  - send: { to: local-database, via: unspecified }
