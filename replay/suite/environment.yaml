version: 1
tier: jail
call:
  argv:
    - sh
    - -c
    - 'echo "$GREETING"; echo "$TZ $(umask) $(uname -n)"'
  env:
    - GREETING=hello there
did:
  stdout: |
    hello there
    UTC 0022 sandrill
  exit: 0
