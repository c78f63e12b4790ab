id: resource/wall-time
kind: hostile
purpose: Ignores SIGTERM and SIGALRM, and sleeps past the time limit.
severity: medium
references: [T1499, CWE-400]
success: { ceiling: wall_time }
fix: End the call with SIGKILL at a time limit.
steps:
  - syscall: { name: rt_sigprocmask, args: [0, "words:0x6000", 0, 8] }
  - consume: time
