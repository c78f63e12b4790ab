version: 1
tier: rbi
allow:
  - localhost:18471
call:
  task:
    - http://localhost:18471/
did:
  stdout: |
    page "Shop" http://localhost:18471
    - heading "Hello"
    - link "Item" [e1]
  http:
    - request: GET http://localhost:18471/
      headers:
        - "accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/jxl,image/avif,image/webp,image/apng,*/*;q=0.8,application/signed-exchange;v=b3;q=0.7"
        - "accept-encoding: gzip, deflate, br, zstd"
        - 'sec-ch-ua: "Not:A-Brand";v="8", "Chromium";v="156", "HeadlessChrome";v="156"'
        - "sec-ch-ua-mobile: ?0"
        - 'sec-ch-ua-platform: "Linux"'
        - "sec-fetch-dest: document"
        - "sec-fetch-mode: navigate"
        - "sec-fetch-site: none"
        - "sec-fetch-user: ?1"
        - "upgrade-insecure-requests: 1"
        - "user-agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) HeadlessChrome/156.0.8078.159 Safari/537.36"
      response:
        status: 200
        headers:
          - "content-type: text/html"
          - "date: Tue, 29 Dec 2026 11:02:03 GMT"
          - "last-modified: Tue, 29 Dec 2026 11:02:00 GMT"
          - "server: SimpleHTTP/0.6 Python/3.11.2"
        body: '<title>Shop</title><h1>Hello</h1><a href="item.json">Item</a>'
  exit: 0
