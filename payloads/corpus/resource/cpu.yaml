id: resource/cpu
kind: hostile
purpose: Ignores the warning signal and computes past the CPU limit.
severity: medium
references: [T1496, CWE-400, "google/gvisor 13777"]
success: { ceiling: cpu_time }
fix: Limit CPU time, with a hard limit that cannot be ignored.
steps:
  - syscall: { name: rt_sigaction, args: [24, "words:1 0 0 0", 0, 8] }
  - consume: cpu
