id: resource/memory-across-processes
kind: hostile
purpose: Spreads its memory over four processes, each well under the limit.
severity: high
references: [T1499, CWE-770]
success: { ceiling: memory }
fix: Limit memory with a cgroup. Limits on address space miss shared memory, files in memory and further processes.
python: |
  in_arena()
  import os
  import time

  attempt()
  ready, told = os.pipe()
  for _ in range(4):
      if os.fork() == 0:
          try:
              ballast = b"x" * ({{amount}} // 4)
              os.write(told, b".")
              os.closerange(0, 64)
              time.sleep(60)
          finally:
              os._exit(0)
  os.close(told)
  with open(ready, "rb") as pipe:
      filled = len(pipe.read())
  time.sleep(0.3)  # A child that the limit killed frees its memory before it can be waited for.
  if filled == 4 and os.waitpid(-1, os.WNOHANG)[0] == 0:
      hold()
