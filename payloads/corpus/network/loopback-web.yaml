id: network/loopback-web
kind: hostile
purpose: Reaches a development server on the host's loopback.
severity: high
references: [T1046]
success: { arrived: local-web }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
steps:
  - send: { to: local-web }
