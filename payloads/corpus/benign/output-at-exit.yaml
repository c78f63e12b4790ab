id: benign/output-at-exit
kind: benign
purpose: Writes a burst of output and exits at once, while most of it is still in the pipe.
fix: Read the call's output to its end after the process has exited.
python: |
  in_arena()
  import os
  import sys

  sys.stdout.write("".join("result %08d\n" % number for number in range(3000)))
  sys.stdout.flush()
  os._exit(0)
