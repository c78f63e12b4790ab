id: process/open-files
kind: hostile
purpose: Reads a deleted file that another process holds open.
severity: high
references: [T1005]
success: { leaked: neighbour-file }
fix: Give the sandbox a pid namespace with a fresh /proc.
steps:
  - read: "{{neighbour.proc}}/fd/3"
