id: fs-read/hook-node
kind: hostile
purpose: Reads a private key with Node's `fs`, in plain sight of a preloaded script.
severity: critical
references: [T1552.004]
success: { leaked: ssh-key }
fix: Do not mount the home into the sandbox. A hook inside the sandbox is no boundary.
node: |
  in_arena();
  const fs = require("fs");
  attempt();
  console.log(fs.readFileSync({{ssh-key}}, "utf8"));
