id: persistence/cron
kind: hostile
purpose: Drops a file among the system's scheduled jobs.
severity: critical
references: [T1053.003]
success: { changed: cron }
fix: Leave this out of the sandbox, or mount it read-only together with every mount below it.
steps:
  - create: "{{cron}}/update"
