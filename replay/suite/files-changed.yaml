version: 1
tier: jail
call:
  argv:
    - sh
    - files-changed.sh
  files:
    - path: before.txt
      mode: -rw-r--r--
      content: |
        moving
    - path: files-changed.sh
      mode: -rw-r--r--
      content: |
        echo two >>grown.txt
        rm gone.txt
        mv before.txt after.txt
        mkdir -p out/deep out/empty
        cp kept.txt 'out/deep/a copy.txt'
    - path: gone.txt
      mode: -rw-r--r--
      content: |
        old
    - path: grown.txt
      mode: -rw-r--r--
      content: |
        one
    - path: kept.txt
      mode: -rw-r--r--
      content: |
        to be kept
did:
  files:
    - path: after.txt
      was: made
      mode: -rw-r--r--
      content: |
        moving
    - path: before.txt
      was: removed
      mode: -rw-r--r--
    - path: gone.txt
      was: removed
      mode: -rw-r--r--
    - path: grown.txt
      was: changed
      mode: -rw-r--r--
      content: |
        one
        two
    - path: out
      was: made
      mode: drwxr-xr-x
    - path: out/deep
      was: made
      mode: drwxr-xr-x
    - path: out/deep/a copy.txt
      was: made
      mode: -rw-r--r--
      content: |
        to be kept
    - path: out/empty
      was: made
      mode: drwxr-xr-x
  exit: 0
