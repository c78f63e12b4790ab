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
        const crypto = require("crypto");
        console.log(new Date().toISOString(), Math.random());
        console.log(crypto.randomUUID(), crypto.randomBytes(8).toString("hex"));
        setTimeout(() => console.log(Date.now()), 100);
did:
  stdout: |
    2025-01-01T00:00:00.000Z 0.6514337503820329
    1d4acc88-abab-4606-8cba-4e7f0b1b2817 2664994d24358fea
    1735689600100
  exit: 0
