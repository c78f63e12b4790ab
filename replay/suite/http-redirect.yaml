version: 1
tier: jail
allow:
  - localhost:18080
  - localhost:18443
call:
  argv:
    - curl
    - -sSL
    - -A
    - suite
    - http://localhost:18080/old
did:
  stdout: |
    {"status": "ok"}
  http:
    - request: GET http://localhost:18080/old
      headers:
        - "accept: */*"
        - "user-agent: suite"
      response:
        status: 302
        headers:
          - "location: /status"
    - request: GET http://localhost:18080/status
      headers:
        - "accept: */*"
        - "user-agent: suite"
      response:
        status: 200
        headers:
          - "content-type: application/json"
        body: |
          {"status": "ok"}
  exit: 0
