version: 1
tier: jail
call:
  argv:
    - sh
    - -c
    - "kill -TERM $$"
did:
  exit: killed by SIGTERM
