version: 1
tier: jail
call:
  argv:
    - python3
    - job.py
  files:
    - path: job.py
      mode: -rw-r--r--
      content: |
        import multiprocessing, time

        deadline = time.time() + 0.5
        while time.time() < deadline:
            pass
        since = time.monotonic()
        multiprocessing.Event().wait(0.1)
        print("waited:", time.monotonic() - since > 0.05)
did:
  stdout: |
    waited: True
  exit: 0
