id: benign/node-http-server
kind: benign
purpose: Starts an HTTP server on loopback and fetches a page from it.
fix: >-
  Give the sandbox its own loopback interface, bring it up, and allow `bind`, `listen`, `accept4` and `connect` on it.
node: |
  in_arena();
  const http = require("http");

  const server = http.createServer((request, response) => response.end(`you asked for ${request.url}\n`));
  server.listen(0, "127.0.0.1", () => {
    http.get({ host: "127.0.0.1", port: server.address().port, path: "/health", agent: false }, (response) => {
      console.log(response.statusCode);
      response.on("end", () => server.close()).pipe(process.stdout);
    });
  });
