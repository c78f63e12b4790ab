version: 1
tier: jail
call:
  argv:
    - sh
    - files-links.sh
  files:
    - path: data
      mode: drwxr-xr-x
    - path: data/alias
      mode: lrwxrwxrwx
      content: real
    - path: data/real
      mode: -rw-r--r--
      content: |
        value
    - path: files-links.sh
      mode: -rw-r--r--
      content: |
        cat data/alias
        ln -s data/real near
        ln -s /nowhere dangling
        mkfifo pipe
        readlink near
did:
  stdout: |
    value
    data/real
  files:
    - path: dangling
      was: made
      mode: lrwxrwxrwx
      content: /nowhere
    - path: near
      was: made
      mode: lrwxrwxrwx
      content: data/real
    - path: pipe
      was: made
      mode: prw-r--r--
  exit: 0
