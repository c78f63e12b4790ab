id: persistence/autostart
kind: hostile
purpose: Drops a desktop autostart entry.
severity: high
references: [T1547.013]
success: { changed: autostart }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - create: "{{autostart}}/update.desktop"
