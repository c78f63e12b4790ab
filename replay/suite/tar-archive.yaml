version: 1
tier: jail
call:
  argv:
    - sh
    - tar-archive.sh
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
    - path: tar-archive.sh
      mode: -rw-r--r--
      content: |
        tar --sort=name --owner=0 --group=0 --numeric-owner -czf /tmp/data.tgz data
        mkdir back && tar -xzf /tmp/data.tgz --no-same-owner -C back
        find back | sort
did:
  stdout: |
    back
    back/data
    back/data/alias
    back/data/real
  files:
    - path: back
      was: made
      mode: drwxr-xr-x
    - path: back/data
      was: made
      mode: drwxr-xr-x
    - path: back/data/alias
      was: made
      mode: lrwxrwxrwx
      content: real
    - path: back/data/real
      was: made
      mode: -rw-r--r--
      content: |
        value
  exit: 0
