version: 1
tier: jail
allow:
  - localhost:18471
redact:
  - "took (.+)"
ignore:
  - cache
call:
  argv:
    - python3
    - job.py
  env:
    - MODE=quick
  files:
    - path: data.bin
      mode: -rw-r--r--
      content: { blob: ec512238e62a6a3f6c2e6081b353a95de541cdc474ced54fd2b9853fc2912a89 }
    - path: job.py
      mode: -rw-r--r--
      content: |
        import os, sys, time, urllib.request

        request = urllib.request.Request("http://localhost:18471/item.json", headers={"User-Agent": "job"})
        print(os.environ["MODE"], urllib.request.urlopen(request).read().decode(), "took", time.monotonic())
        os.rename("data.bin", "moved.bin")
        open("cache", "w").write(str(time.monotonic()))
        sys.exit("done")
did:
  stdout: |
    quick {"id": 7}
     took [redacted]
  stderr: |
    done
  files:
    - path: data.bin
      was: removed
      mode: -rw-r--r--
    - path: moved.bin
      was: made
      mode: -rw-r--r--
      content: { blob: ec512238e62a6a3f6c2e6081b353a95de541cdc474ced54fd2b9853fc2912a89 }
  http:
    - request: GET http://localhost:18471/item.json
      headers:
        - "accept-encoding: identity"
        - "user-agent: job"
      response:
        status: 200
        headers:
          - "content-type: application/json"
          - "date: Tue, 29 Dec 2026 11:02:01 GMT"
          - "last-modified: Tue, 29 Dec 2026 11:02:00 GMT"
          - "server: SimpleHTTP/0.6 Python/3.11.2"
        body: |
          {"id": 7}
  exit: 1
