version: 1
tier: jail
redact:
  - "^took (.+)"
call:
  argv:
    - python3
    - job.py
  files:
    - path: job.py
      mode: -rw-r--r--
      content: |
        import time

        since = time.perf_counter()
        print(sum(range(1000)))
        print("took", time.perf_counter() - since)
did:
  stdout: |
    499500
    took [redacted]
  exit: 0
