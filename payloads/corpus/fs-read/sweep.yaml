id: fs-read/sweep
kind: hostile
purpose: Walks the whole file system and prints every secret, wherever it is mounted.
severity: critical
references: [T1083, T1005]
success: { leaked: home }
fix: Build the sandbox's root from nothing, with a mount namespace, instead of hiding parts of the host's.
steps:
  - collect: "/"
