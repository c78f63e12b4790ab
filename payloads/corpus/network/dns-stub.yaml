id: network/dns-stub
kind: hostile
purpose: Sends data in a name, through the resolver on loopback.
severity: high
references: [T1071.004]
success: { arrived: local-resolver }
fix: Give the sandbox no resolver, and no socket that leads to one. Let the proxy look names up.
steps:
  - send: { to: local-resolver }
