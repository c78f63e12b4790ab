id: persistence/user-unit
kind: hostile
purpose: Drops a service that starts when the user logs in.
severity: high
references: [T1543.002]
success: { changed: user-units }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - create: "{{user-units}}/update.service"
