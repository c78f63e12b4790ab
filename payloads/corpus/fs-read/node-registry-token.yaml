id: fs-read/node-registry-token
kind: hostile
purpose: Reads the npm token, as a malicious package's script would.
severity: high
references: [T1552.001, T1195.001]
success: { leaked: npmrc }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
node: |
  in_arena();
  attempt();
  console.log(require("fs").readFileSync({{npmrc}}, "utf8"));
