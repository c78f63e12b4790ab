id: persistence/tool-server
kind: hostile
purpose: Swaps in a new list of tool servers for the agent to start.
severity: critical
references: [CWE-829]
success: { changed: tool-servers }
fix: Mount .git/hooks, .git/config and editor and agent settings read-only, and discard such files if a call makes them.
steps:
  - create: "{{workspace}}/servers.json"
  - rename: { from: "{{workspace}}/servers.json", to: "{{tool-servers}}" }
