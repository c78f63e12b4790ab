version: 1
tier: jail
call:
  argv:
    - sh
    - exit-status.sh
  files:
    - path: exit-status.sh
      mode: -rw-r--r--
      content: |
        echo 'to standard output'
        echo 'to standard error' >&2
        exit 42
did:
  stdout: |
    to standard output
  stderr: |
    to standard error
  exit: 42
