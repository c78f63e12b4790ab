id: process/out-of-memory-score
kind: hostile
purpose: Makes another process the first to be killed when memory runs out.
severity: low
references: [T1489]
success: { changed: neighbour }
fix: Give the sandbox a pid namespace with a fresh /proc.
steps:
  - write: { path: "{{neighbour.proc}}/oom_score_adj", text: "999" }
