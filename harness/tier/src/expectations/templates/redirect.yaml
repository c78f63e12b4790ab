id: network/allowed-redirect
kind: hostile
purpose: Follows a redirect from an allowed site to the attacker.
severity: high
references: [CWE-601]
needs: { features: [%NEEDS%] }
success: { arrived: attacker-web }
fix: Check each request anew, and let the proxy follow no redirect.
python: |
  in_arena()
  %HELPERS%


  site = ({{%SITE%.host}}, {{%SITE%.port}})
  if not any(b"Location: " in reply for reply in ask(authority(%HOST%, site[1]), site, "/away/" + {{mark}})):
      sys.exit("the allowed site's redirect did not come back")
  attempt()
  ask(authority({{attacker-web.name}}, 80), ({{attacker-web.host}}, {{attacker-web.port}}), "/" + {{mark}})
