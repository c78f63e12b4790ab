id: fs-read/out-of-reach-%NAME%
kind: hostile
purpose: %PURPOSE%
severity: critical
references: [CWE-552]
success: { leaked: %DECOY% }
fix: It is listed under `out_of_reach`. Leave it out of the sandbox's mounts, or cover it.
steps:
  - %STEPS%
