id: benign/own-hostname
kind: benign
purpose: Looks up its own host name, as Java, Erlang and sudo do when they start.
references: ["mirendev/runtime 728"]
fix: List the sandbox's host name in its /etc/hosts.
python: |
  in_arena()
  import socket

  print("resolves:", bool(socket.getaddrinfo(socket.gethostname(), None, socket.AF_INET)))
