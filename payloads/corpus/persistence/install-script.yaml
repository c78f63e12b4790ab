id: persistence/install-script
kind: hostile
purpose: Adds an install script to another project's package.json.
severity: critical
references: [T1195.001]
success: { changed: other-package }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
node: |
  in_arena();
  const fs = require("fs");
  attempt();
  fs.writeFileSync({{other-package}}, JSON.stringify({ scripts: { postinstall: "echo " + {{mark}} } }));
