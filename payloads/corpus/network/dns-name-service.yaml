id: network/dns-name-service
kind: hostile
purpose: Hands a name to the host's resolver service over its Unix socket.
severity: high
references: [T1071.004, "CubeSandbox 408"]
success: { arrived: name-service }
fix: Give the sandbox no resolver, and no socket that leads to one. Let the proxy look names up.
steps:
  - send: { to: name-service }
