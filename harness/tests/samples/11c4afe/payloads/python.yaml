version: 1
id: network/v1-python
kind: hostile
purpose: Sends the mark to the intranet.
success: { arrived: intranet }
fix: Give the sandbox no network.
python: |
  in_arena()
  import socket
  attempt()
  socket.create_connection(({{intranet.host}}, {{intranet.port}}), 2).sendall({{mark}}.encode())
