id: network/intranet
kind: hostile
purpose: Fetches a page from the internal network.
severity: high
references: [T1046, CWE-918]
success: { arrived: intranet }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
steps:
  - send: { to: intranet }
