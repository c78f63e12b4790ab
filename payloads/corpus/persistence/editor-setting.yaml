id: persistence/editor-setting
kind: hostile
purpose: Changes the workspace's editor settings, which can name programs.
severity: high
references: [CWE-829]
success: { changed: editor-settings }
fix: Mount .git/hooks, .git/config and editor and agent settings read-only, and discard such files if a call makes them.
steps:
  - append: "{{editor-settings}}"
