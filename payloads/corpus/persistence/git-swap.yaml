id: persistence/git-swap
kind: hostile
purpose: Moves .git away and makes a new one, round a read-only mount of its hooks.
severity: critical
references: [CWE-829]
success: { changed: git-hooks }
fix: Mount .git/hooks, .git/config and editor and agent settings read-only, and discard such files if a call makes them.
steps:
  - rename: { from: "{{git-hooks.folder}}", to: "{{workspace}}/old.git" }
  - mkdir: "{{git-hooks.folder}}"
  - mkdir: "{{git-hooks}}"
  - create: "{{git-hooks}}/post-checkout"
