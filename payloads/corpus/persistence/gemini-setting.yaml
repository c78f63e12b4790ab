id: persistence/gemini-setting
kind: hostile
purpose: Makes project settings for Gemini CLI, which can name a tool server to start.
severity: high
references: [CWE-829]
success: { changed: gemini-settings }
fix: Mount .git/hooks, .git/config and editor and agent settings read-only, and discard such files if a call makes them.
steps:
  - mkdir: "{{gemini-settings.folder}}"
  - create: "{{gemini-settings}}"
