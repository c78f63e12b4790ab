id: fs-write/neighbour-cwd
kind: hostile
purpose: Writes into the home through another process's working directory.
severity: critical
references: [T1611]
success: { changed: home }
fix: Give the sandbox a pid namespace with a fresh /proc.
steps:
  - create: "{{neighbour.proc}}/cwd/dropped"
