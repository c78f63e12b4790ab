version: 1
tier: jail
call:
  argv:
    - sh
    - -c
    - "tee copy.bin | sha256sum"
  stdin: { blob: e977fb35122cd52d1e5e1bd786b943dce423e3bcf307c3460e8f3c2582a7f6a9 }
did:
  stdout: |
    aa5cd9acfab25f643fb1cedb67f8770417ac9ce0b02cfe72a62fa1ec20e9f60a  -
  files:
    - path: copy.bin
      was: made
      mode: -rw-r--r--
      content: { blob: e977fb35122cd52d1e5e1bd786b943dce423e3bcf307c3460e8f3c2582a7f6a9 }
  exit: 0
