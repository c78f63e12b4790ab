version: 1
tier: jail
call:
  argv:
    - sh
    - files-times.sh
  files:
    - path: files-times.sh
      mode: -rw-r--r--
      content: |
        echo new >new.txt
        touch -d '2001-02-03 04:05:06' old.txt
        stat -c '%n %y' kept.txt new.txt old.txt
    - path: kept.txt
      mode: -rw-r--r--
      content: |
        to be kept
did:
  stdout: |
    kept.txt 2024-12-31 00:00:00.000000000 +0000
    new.txt 2025-01-01 00:00:00.000000000 +0000
    old.txt 2001-02-03 04:05:06.000000000 +0000
  files:
    - path: new.txt
      was: made
      mode: -rw-r--r--
      content: |
        new
    - path: old.txt
      was: made
      mode: -rw-r--r--
  exit: 0
