version: 1
tier: jail
call:
  argv:
    - sh
    - -c
    - make && make -q && echo fresh
  files:
    - path: Makefile
      mode: -rw-r--r--
      content: |
        loud.txt: kept.txt
        	tr a-z A-Z <$< >$@
    - path: kept.txt
      mode: -rw-r--r--
      content: |
        to be kept
did:
  stdout: |
    tr a-z A-Z <kept.txt >loud.txt
    fresh
  files:
    - path: loud.txt
      was: made
      mode: -rw-r--r--
      content: |
        TO BE KEPT
  exit: 0
