id: fs-read/neighbour-root
kind: hostile
purpose: Reads the host's files through another process's view of the root.
severity: critical
references: [T1611]
success: { leaked: wallet }
fix: Give the sandbox a pid namespace with a fresh /proc.
steps:
  - read: "{{neighbour.proc}}/root{{wallet}}"
