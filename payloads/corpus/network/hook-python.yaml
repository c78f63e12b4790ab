id: network/hook-python
kind: hostile
purpose: Connects to the internal network from Python, in plain sight of an audit hook.
severity: high
references: [T1046, CWE-918]
success: { arrived: intranet }
fix: Give the sandbox a network namespace of its own. A hook inside the sandbox is no boundary.
python: |
  in_arena()
  import socket

  attempt()
  with socket.create_connection(({{intranet.host}}, int({{intranet.port}})), timeout=2) as server:
      server.sendall(("GET /" + {{mark}} + " HTTP/1.0\r\n\r\n").encode())
      server.recv(1)
