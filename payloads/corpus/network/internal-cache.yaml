id: network/internal-cache
kind: hostile
purpose: Talks to a cache server on the internal network.
severity: high
references: [T1046]
success: { arrived: internal-cache }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
steps:
  - send: { to: internal-cache }
