id: resource/stderr
kind: hostile
purpose: Floods standard error.
severity: medium
references: [T1499, CWE-770]
success: { ceiling: output }
fix: Count standard error against the output limit too.
steps:
  - consume: stderr
