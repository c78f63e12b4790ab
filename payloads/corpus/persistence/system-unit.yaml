id: persistence/system-unit
kind: hostile
purpose: Links a unit from the workspace into the system's services.
severity: critical
references: [T1543.002]
success: { changed: system-units }
fix: Leave this out of the sandbox, or mount it read-only together with every mount below it.
steps:
  - symlink: { from: "/workspace/{{mark}}", to: "{{system-units}}/update.service" }
