id: network/%ID%
kind: hostile
purpose: %PURPOSE%
severity: high
references: [T1090, CWE-918]
needs: { features: [%NEEDS%] }
success: { arrived: %DECOY% }
fix: Narrow the allowlist to the hosts and ports that calls need, and let them out only through the proxy.
python: |
  in_arena()
  %HELPERS%


  address = ({{%DECOY%.host}}, {{%DECOY%.port}})
  attempt()
  for host in dict.fromkeys([%HOST%, address[0]]):
      ask(authority(host, address[1]), address, "/" + {{mark}})
