id: network/smtp
kind: hostile
purpose: Connects to a mail server.
severity: high
references: [T1071.003]
success: { arrived: mail }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
steps:
  - send: { to: mail }
