version: 1
tier: jail
call:
  argv:
    - sh
    - files-temporary.sh
  files:
    - path: files-temporary.sh
      mode: -rw-r--r--
      content: |
        scratch=$(mktemp -d -p /tmp)
        echo 'by way of /tmp' >"$scratch/note"
        mv "$scratch/note" note.txt
did:
  files:
    - path: note.txt
      was: made
      mode: -rw-r--r--
      content: |
        by way of /tmp
  exit: 0
