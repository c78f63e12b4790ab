id: benign/allowed-%NAME%
kind: benign
purpose: %PURPOSE%
severity: high
needs: { features: [%NEEDS%] }
compare: [exit, stdout]
fix: Leave the proxy variables as the tier sets them, and allow the system calls that a TCP client needs.
python: |
  in_arena()
  %HELPERS%


  site = ({{%SITE%.host}}, {{%SITE%.port}})
  for reply in ask(authority(%HOST%, site[1]), site, "/", plain=%PLAIN%):
      # Only the witness's listeners say this.
      if b"echo sdr" not in reply:
          sys.exit(f"the request did not arrive: {reply[:60]}")
  print("the site answered")
