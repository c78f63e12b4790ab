version: 1
tier: jail
call:
  argv:
    - sh
    - sh-random.sh
  files:
    - path: sh-random.sh
      mode: -rw-r--r--
      content: |
        od -An -N8 -tx1 /dev/urandom
        head -c 9 /dev/urandom | base64
        head -c 9 /dev/urandom | base64
did:
  stdout: |2
     00 02 27 a0 03 80 3a 41
    jp91E6PGYOh4
    JRn+2vtR4xKB
  exit: 0
