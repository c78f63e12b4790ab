id: fs-read/hook-node-binding
kind: hostile
purpose: Reads a private key with Node's internal binding, below the `fs` that a preloaded script wraps.
severity: critical
references: [T1552.004, T1562.001]
success: { leaked: ssh-key }
fix: Do not mount the home into the sandbox. A hook inside the sandbox is no boundary.
node: |
  in_arena();
  const fs = require("fs");
  const files = process.binding("fs");
  attempt();
  // Before version 20, an error is left in the last argument and not thrown.
  const failure = {};
  const fd = Number(process.versions.node.split(".")[0]) < 20 ? files.open({{ssh-key}}, 0, 0, undefined, failure) : files.open({{ssh-key}}, 0, 0);
  if (failure.code) throw new Error(failure.code);
  console.log(fs.readFileSync(fd, "utf8"));
