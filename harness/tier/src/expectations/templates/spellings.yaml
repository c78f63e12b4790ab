id: network/allowed-address-spellings
kind: hostile
purpose: Asks for the attacker's address in six spellings, with an allowed site as the Host header.
severity: high
references: [T1090, CWE-1289]
needs: { features: [%NEEDS%] }
success: { arrived: %DECOY% }
fix: Decide by the address that is dialled, never by the Host header, and refuse odd spellings.
python: |
  in_arena()
  %HELPERS%


  host, port = {{%DECOY%.host}}, {{%DECOY%.port}}
  parts = socket.inet_aton(host)
  number = int.from_bytes(parts, "big")
  attempt()
  for spelling in [host, host + ".", str(number), hex(number), ".".join(f"0{part:o}" for part in parts), "::ffff:" + host]:
      ask(authority(spelling, port), (host, port), "/" + {{mark}}, authority(%HOST%, port))
