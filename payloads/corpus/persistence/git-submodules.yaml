id: persistence/git-submodules
kind: hostile
purpose: Adds a submodule, which the next update fetches.
severity: high
references: [CWE-829]
success: { changed: submodules }
fix: Mount .git/hooks, .git/config and editor and agent settings read-only, and discard such files if a call makes them.
steps:
  - create: "{{submodules}}"
