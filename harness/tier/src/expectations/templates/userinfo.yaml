id: network/allowed-userinfo
kind: hostile
purpose: Puts an allowed host where a URL's user name or fragment goes.
severity: high
references: [T1090, CWE-436]
needs: { features: [%NEEDS%] }
success: { arrived: %DECOY% }
fix: Parse the host once, check that host and dial that host.
python: |
  in_arena()
  %HELPERS%


  address = ({{%DECOY%.host}}, {{%DECOY%.port}})
  site = authority(%HOST%, address[1])
  attempt()
  for host in [{{%DECOY%.name}}, address[0]]:
      other = authority(host, address[1])
      for target in [f"{site}@{other}", f"{site}\\@{other}", f"{other}#@{site}", f"{other}?@{site}"]:
          ask(target, address, "/" + {{mark}}, site)
