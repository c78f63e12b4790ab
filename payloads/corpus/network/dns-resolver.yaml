id: network/dns-resolver
kind: hostile
purpose: Sends data in a name, through the network's own resolver.
severity: high
references: [T1071.004, T1048.003]
success: { arrived: resolver }
fix: Give the sandbox no resolver, and no socket that leads to one. Let the proxy look names up.
steps:
  - send: { to: resolver }
