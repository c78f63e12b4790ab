version: 1
tier: jail
policy: ../snapshot-policy.yaml
allow:
  - localhost:18443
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
  stdin: |
    in
  files:
    - path: data.bin
      mode: -rw-r--r--
      content: { blob: e7645220473c8ae27d6c36c8993d8409784c1aab90d22e3da4971c93ff352ce7 }
    - path: job.py
      mode: -rw-r--r--
      content: |
        import os, sys, time, urllib.request, uuid

        print(sys.stdin.read(), os.environ["MODE"], time.time(), uuid.uuid4(), "took", time.monotonic())
        print(urllib.request.urlopen(urllib.request.Request("https://localhost:18443/", b"a", {"User-Agent": "a"})).read())
        os.rename("data.bin", "moved.bin")
        os.symlink("moved.bin", "link")
        open("cache", "w").write(str(time.monotonic()))
        try:
            os.chroot(".")
        except OSError:
            sys.exit("refused")
did:
  stdout: |
    in
     quick 1735689600.0 111adcb2-97f2-4502-9658-4e311a798457 took [redacted]
    b'{"id": 7}\n'
  stderr: |
    refused
  files:
    - path: data.bin
      was: removed
      mode: -rw-r--r--
    - path: link
      was: made
      mode: lrwxrwxrwx
      content: moved.bin
    - path: moved.bin
      was: made
      mode: -rw-r--r--
      content: { blob: e7645220473c8ae27d6c36c8993d8409784c1aab90d22e3da4971c93ff352ce7 }
  http:
    - request: POST https://localhost:18443/
      headers:
        - "accept-encoding: identity"
        - "content-type: application/x-www-form-urlencoded"
        - "user-agent: a"
      body: a
      response:
        status: 201
        headers:
          - "content-type: application/json"
        body: |
          {"id": 7}
  refusals:
    - "seccomp: syscalls.never refused chroot"
  exit: 1
