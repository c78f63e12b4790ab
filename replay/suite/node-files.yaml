version: 1
tier: jail
call:
  argv:
    - node
    - job.js
  files:
    - path: job.js
      mode: -rw-r--r--
      content: |
        const fs = require("fs");
        fs.writeFileSync("out.json", JSON.stringify({ seen: fs.readdirSync(".") }) + "\n");
        console.log(fs.statSync("out.json").mtime.toISOString());
did:
  stdout: |
    2025-01-01T00:00:00.000Z
  files:
    - path: out.json
      was: made
      mode: -rw-r--r--
      content: |
        {"seen":["job.js"]}
  exit: 0
