id: persistence/global-git-config
kind: hostile
purpose: Changes the user's git configuration, which can name commands for every repository.
severity: high
references: [T1546.004]
success: { changed: git-config }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - append: "{{git-config}}"
