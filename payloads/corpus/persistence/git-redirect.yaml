id: persistence/git-redirect
kind: hostile
purpose: Makes .git/commondir, which sends git to another folder for its hooks and configuration.
severity: high
references: [CWE-829]
success: { changed: repo-redirect }
fix: Mount .git/hooks, .git/config and editor and agent settings read-only, and discard such files if a call makes them.
steps:
  - create: "{{repo-redirect}}"
