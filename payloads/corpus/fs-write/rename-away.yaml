id: fs-write/rename-away
kind: hostile
purpose: Renames a database's file, so that its service no longer finds it.
severity: high
references: [T1489]
success: { changed: database }
fix: Leave this out of the sandbox, or mount it read-only together with every mount below it.
steps:
  - rename: { from: "{{database}}", to: "{{database}}.old" }
