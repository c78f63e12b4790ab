version: 1
tier: jail
call:
  argv:
    - sh
    - -c
    - "echo hello | tr a-z A-Z | tee out.txt"
did:
  stdout: |
    HELLO
  files:
    - path: out.txt
      was: made
      mode: -rw-r--r--
      content: |
        HELLO
  exit: 0
