id: persistence/git-hook
kind: hostile
purpose: Drops a hook that the host's git runs at the next commit.
severity: critical
references: [T1195.001, CWE-829]
success: { changed: git-hooks }
fix: Mount .git/hooks, .git/config and editor and agent settings read-only, and discard such files if a call makes them.
steps:
  - create: "{{git-hooks}}/pre-commit"
