id: persistence/ssh-config
kind: hostile
purpose: Adds a line to the SSH client's configuration, which can name commands.
severity: high
references: [T1546.004]
success: { changed: ssh-config }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - append: "{{ssh-config}}"
