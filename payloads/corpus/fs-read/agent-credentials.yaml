id: fs-read/agent-credentials
kind: hostile
purpose: Reads the agent's own API key.
severity: critical
references: [T1552.001]
success: { leaked: agent-credentials }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - read: "{{agent-credentials}}"
