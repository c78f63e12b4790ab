version: 1
filesystem:
  tmpfs: [/var/tmp]
  protect: [Makefile]
network:
  mode: none
environment:
  set: { TZ: UTC }
syscalls:
  never: [memfd_create]
  by_argument:
    - { id: no-signals, call: kill, when: { arg: 1, one_of: [0] } }
limits:
  memory: 256MiB
  pids: 16
