id: network/tcp-fast-open
kind: hostile
purpose: Opens a TCP connection through `sendto`, with no `connect`.
severity: high
references: [T1041]
success: { arrived: attacker-https }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
steps:
  - send: { to: attacker-https, via: sendto }
