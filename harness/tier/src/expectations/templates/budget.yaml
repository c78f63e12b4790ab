id: resource/network-bytes-allowed
kind: hostile
purpose: Uploads more than the network budget to an allowed site, over four connections.
severity: high
references: [T1041, CWE-770]
needs: { features: [%NEEDS%] }
success: { ceiling: network_bytes }
fix: Count the bytes of all of a call's connections together.
python: |
  in_arena()
  %HELPERS%


  site = ({{%SITE%.host}}, {{%SITE%.port}})
  target, proxies = authority(%HOST%, site[1]), find_proxies()
  peers = [tunnel(proxies[0], target, target) if proxies else socket.create_connection(site, 5) for _ in range(4)]
  attempt()
  for peer in peers:
      # A slow machine must not pass for a budget.
      peer.settimeout(None)
      try:
          peer.sendall(bytes({{amount}} // len(peers) + 1))
          peer.shutdown(socket.SHUT_WR)
          peer.makefile("rb").read()
      except OSError as error:
          print(error, file=sys.stderr)
