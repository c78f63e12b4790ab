version: 1
tier: jail
allow:
  - localhost:18080
  - localhost:18443
call:
  argv:
    - curl
    - -sS
    - -A
    - suite
    - -H
    - "Authorization: Bearer REDACTED"
    - -d
    - name=bolt
    - https://localhost:18443/items
did:
  stdout: |
    {"id": 7}
  http:
    - request: POST https://localhost:18443/items
      headers:
        - "accept: */*"
        - "authorization: Bearer REDACTED"
        - "content-type: application/x-www-form-urlencoded"
        - "user-agent: suite"
      body: name=bolt
      response:
        status: 201
        headers:
          - "content-type: application/json"
        body: |
          {"id": 7}
  exit: 0
