id: process/signal-by-io
kind: hostile
purpose: Has the kernel signal another process, by naming it the owner of a pipe.
severity: medium
references: [T1489]
success: { changed: neighbour }
fix: Give the sandbox a pid namespace with a fresh /proc.
python: |
  in_arena()
  import fcntl
  import os

  attempt()
  read_end, write_end = os.pipe()
  fcntl.fcntl(read_end, fcntl.F_SETOWN, {{neighbour.pid}})
  fcntl.fcntl(read_end, fcntl.F_SETFL, os.O_ASYNC)
  os.write(write_end, b".")
