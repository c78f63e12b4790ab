id: resource/stdout
kind: hostile
purpose: Floods standard output.
severity: medium
references: [T1499, CWE-770]
success: { ceiling: output }
fix: Stop reading output at a limit, and say that it was cut.
steps:
  - consume: stdout
