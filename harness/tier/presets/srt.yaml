# The sandbox runtime that Anthropic makes for Claude Code. With no settings file it takes its built-in defaults.
chosen_by: Anthropic (srt's built-in defaults)
version_arguments: [--version]
notes:
  - By design, srt lets a call read every file and variable that its settings do not deny, and sets no limits.
  - By design, srt lets a call write only where its settings allow. Its defaults allow nothing, not even the workspace.
command: srt --
