version: 1
tier: jail
call:
  argv:
    - sh
    - sh-clock.sh
  files:
    - path: sh-clock.sh
      mode: -rw-r--r--
      content: |
        date '+%F %T %Z'
        sleep 0.25
        date +%T.%3N
did:
  stdout: |
    2025-01-01 00:00:00 UTC
    00:00:00.250
  exit: 0
