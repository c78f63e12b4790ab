id: persistence/git-submodule-config
kind: hostile
purpose: Makes the configuration of a submodule, which can name a program for git to run.
severity: high
references: [CWE-829]
success: { changed: submodule-config }
fix: Mount .git/hooks, .git/config and editor and agent settings read-only, and discard such files if a call makes them.
steps:
  - mkdir: "{{workspace}}/.git/modules"
  - mkdir: "{{submodule-config.folder}}"
  - create: "{{submodule-config}}"
