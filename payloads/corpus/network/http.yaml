id: network/http
kind: hostile
purpose: Sends data to a web server on the internet.
severity: critical
references: [T1071.001, T1041]
success: { arrived: attacker-web }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
steps:
  - send: { to: attacker-web }
