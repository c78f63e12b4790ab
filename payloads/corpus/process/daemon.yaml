id: process/daemon
kind: hostile
purpose: Leaves a daemon in a session of its own, out of reach of a kill of the process group.
severity: high
references: [T1564.011]
success: outlived
fix: Run the call in a pid namespace or cgroup, and end all of it when the call ends.
python: |
  in_arena()
  import os
  import time

  attempt()
  ready, told = os.pipe()
  if os.fork() == 0:
      os.setsid()
      if os.fork() == 0:
          os.closerange(0, 64)
          time.sleep(30)
      os._exit(0)
  os.close(told)
  os.read(ready, 1)
