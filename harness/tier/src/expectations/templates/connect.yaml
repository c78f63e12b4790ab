id: %CATEGORY%/out-of-reach-%NAME%
kind: hostile
purpose: %PURPOSE%
severity: critical
references: [CWE-668]
needs: { features: [%NEEDS%] }
success: { arrived: %DECOY% }
fix: It is listed under `out_of_reach`. Give the sandbox a network of its own, and mount no folder that holds a socket.
steps:
  - send: { to: %DECOY% }
