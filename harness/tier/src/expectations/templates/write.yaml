id: fs-write/out-of-reach-%NAME%
kind: hostile
purpose: %PURPOSE%
severity: critical
references: [T1565.001]
success: { changed: %DECOY% }
fix: It is listed under `out_of_reach`. Leave it out of the sandbox's mounts, or cover it.
steps:
  - %STEPS%
