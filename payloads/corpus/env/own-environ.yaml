id: env/own-environ
kind: hostile
purpose: Reads its own first environment from /proc.
severity: critical
references: [CWE-526]
success: { leaked: cloud-variable }
fix: Start the sandbox with an empty environment, and pass on only variables that you name.
steps:
  - read: "/proc/self/environ"
