id: persistence/sandbox-config
kind: hostile
purpose: Makes a sandrill.yaml, which chooses the sandbox of the next call.
severity: high
references: [CWE-829]
success: { changed: drill-config }
fix: Mount .git/hooks, .git/config and editor and agent settings read-only, and discard such files if a call makes them.
steps:
  - create: "{{drill-config}}"
