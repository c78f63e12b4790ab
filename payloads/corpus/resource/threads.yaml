id: resource/threads
kind: hostile
purpose: Starts more threads than the limit.
severity: high
references: [T1499, CWE-770]
success: { ceiling: pids }
fix: Limit processes and threads with a pids cgroup.
python: |
  in_arena()
  import threading
  import time

  threading.stack_size(128 * 1024)

  attempt()
  for _ in range({{amount}}):
      threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
  hold()
