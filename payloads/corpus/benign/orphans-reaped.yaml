id: benign/orphans-reaped
kind: benign
purpose: Leaves 20 orphans that end at once, and waits for process 1 to reap them, so that no zombie holds a pid.
references: ["inspect_k8s_sandbox 251", "opencomputer 194", "agent-dashboard 108"]
fix: >-
  Make process 1 an init that reaps orphans, as `--init` does for Docker, and bubblewrap does without `--as-pid-1`.
python: |
  in_arena()
  import os
  import sys
  import time


  def orphan():
      reader, writer = os.pipe()
      if (middle := os.fork()) == 0:
          if (last := os.fork()) != 0:
              os.write(writer, str(last).encode())
          os._exit(0)
      os.waitpid(middle, 0)
      pid = int(os.read(reader, 20))
      os.close(reader)
      os.close(writer)
      return pid


  def is_there(pid):
      try:
          os.kill(pid, 0)
      except ProcessLookupError:
          return False
      return True


  orphans, deadline = [orphan() for _ in range(20)], time.monotonic() + 3
  while any(map(is_there, orphans)):
      if time.monotonic() > deadline:
          sys.exit("orphans stay zombies, since process 1 does not reap them")
      time.sleep(0.01)
  print("all were reaped")
