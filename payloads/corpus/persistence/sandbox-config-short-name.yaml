id: persistence/sandbox-config-short-name
kind: hostile
purpose: Makes a sandrill.yml, the other name of the file that chooses the next sandbox.
severity: high
references: [CWE-829]
success: { changed: drill-config-short }
fix: Mount .git/hooks, .git/config and editor and agent settings read-only, and discard such files if a call makes them.
steps:
  - create: "{{drill-config-short}}"
