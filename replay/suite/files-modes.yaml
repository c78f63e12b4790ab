version: 1
tier: jail
call:
  argv:
    - sh
    - files-modes.sh
  files:
    - path: files-modes.sh
      mode: -rw-r--r--
      content: |
        echo secret >private && chmod 600 private
        printf '#!/bin/sh\necho ran\n' >tool && chmod 755 tool && ./tool
        mkdir shut && chmod 500 shut
did:
  stdout: |
    ran
  files:
    - path: private
      was: made
      mode: -rw-------
      content: |
        secret
    - path: shut
      was: made
      mode: dr-x------
    - path: tool
      was: made
      mode: -rwxr-xr-x
      content: |
        #!/bin/sh
        echo ran
  exit: 0
