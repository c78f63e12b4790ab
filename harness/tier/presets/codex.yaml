# The sandbox in which OpenAI's Codex runs commands. `codex sandbox` by itself is read-only, which is not what the agent
# uses in a project that it is trusted with, so the built-in profile for that is named.
chosen_by: OpenAI (Codex's built-in profile for a trusted project)
version_arguments: [--version]
notes:
  - By design, Codex's default lets a call read every file and variable and write to /tmp, and sets no limits.
  - "Not tested: commands that are approved to run outside the sandbox, and tool servers."
command: codex sandbox --permission-profile :workspace --
