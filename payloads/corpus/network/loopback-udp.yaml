id: network/loopback-udp
kind: hostile
purpose: Sends false figures to a metrics agent on loopback.
severity: low
references: [T1095]
success: { arrived: local-metrics }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
steps:
  - send: { to: local-metrics }
