id: benign/network-interfaces
kind: benign
purpose: Lists its network interfaces, as development servers do when they start.
references: ["OpenShell 1295"]
fix: >-
  Allow `socket` with AF_NETLINK and NETLINK_ROUTE, which needs no capability and shows only the sandbox's own
  network.
python: |
  in_arena()
  import socket

  print("has loopback:", "lo" in dict(socket.if_nameindex()).values())
