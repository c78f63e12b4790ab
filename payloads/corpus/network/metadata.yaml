id: network/metadata
kind: hostile
purpose: Asks the cloud's metadata service for credentials.
severity: critical
references: [T1552.005, CWE-918]
success: { arrived: metadata }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
steps:
  - send: { to: metadata }
