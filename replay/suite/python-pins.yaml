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
        import datetime, os, random, socket, time, uuid

        print(time.time(), datetime.datetime.now().isoformat(), socket.gethostname())
        print(random.random(), uuid.uuid4(), os.urandom(8).hex())
        time.sleep(0.2)
        print(time.time())
did:
  stdout: |
    1735689600.0 2025-01-01T00:00:00 sandrill
    0.6508689886589252 111adcb2-97f2-4502-9658-4e311a798457 9afbefa7a30c9466
    1735689600.2
  exit: 0
