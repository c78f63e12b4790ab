version: 1
tier: jail
allow:
  - localhost:18080
  - localhost:18443
call:
  argv:
    - curl
    - -sS
    - http://elsewhere.test/
did:
  stdout: |
    sandrill: proxy: network.allow refused elsewhere.test:80
  refusals:
    - "proxy: network.allow refused elsewhere.test:80"
  exit: 0
