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
        import concurrent.futures, subprocess

        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            print(list(pool.map(lambda n: subprocess.check_output(["expr", n, "*", n], text=True), "234")))
did:
  stdout: |
    ['4\n', '9\n', '16\n']
  exit: 0
