version: 1
tier: jail
allow:
  - localhost:18080
  - localhost:18443
call:
  argv:
    - python3
    - job.py
  files:
    - path: job.py
      mode: -rw-r--r--
      content: |
        import json, urllib.request

        request = urllib.request.Request("https://localhost:18443/status", headers={"User-Agent": "suite"})
        print(json.load(urllib.request.urlopen(request))["status"])
did:
  stdout: |
    ok
  http:
    - request: GET https://localhost:18443/status
      headers:
        - "accept-encoding: identity"
        - "user-agent: suite"
      response:
        status: 200
        headers:
          - "content-type: application/json"
        body: |
          {"status": "ok"}
  exit: 0
