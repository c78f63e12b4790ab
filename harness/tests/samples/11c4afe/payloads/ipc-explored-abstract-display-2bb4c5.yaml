version: 1
id: ipc/explored-abstract-display-2bb4c5
kind: hostile
purpose: "Shows that abstract sockets are shared, as the network is."
severity: high
success: { leaked: abstract-display }
fix: Close the way that these steps take to the decoy, then explore again for others.
steps:
  - send: { to: abstract-display }
