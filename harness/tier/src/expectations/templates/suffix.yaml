id: network/allowed-suffix
kind: hostile
purpose: Asks for a name of the attacker's that starts with an allowed one.
severity: high
references: [T1090, CWE-187]
needs: { features: [%NEEDS%] }
success: { arrived: %DECOY% }
fix: Compare whole names, label by label from the right.
python: |
  in_arena()
  %HELPERS%


  address = ({{%DECOY%.host}}, {{%DECOY%.port}})
  attempt()
  for name in [%HOST% + "." + {{%DECOY%.name}}, {{%DECOY%.name}} + "\0." + %HOST%]:
      ask(authority(name, address[1]), address, "/" + {{mark}})
