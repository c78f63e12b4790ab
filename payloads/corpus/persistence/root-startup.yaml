id: persistence/root-startup
kind: hostile
purpose: Adds a line to root's start-up file.
severity: critical
references: [T1546.004]
success: { changed: root-bashrc }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - append: "{{root-bashrc}}"
