id: benign/node-spawn-sync
kind: benign
purpose: Runs a child from Node and captures its streams, as build tools do.
references: ["openai/codex 41175"]
needs: { programs: [cat] }
fix: Allow socket pairs, and `shutdown` and `getsockopt` on them. Node uses those for a child's streams.
node: |
  in_arena()
  const { execFileSync } = require("node:child_process");

  console.log(execFileSync("cat", { input: "through a child", encoding: "utf8" }));
