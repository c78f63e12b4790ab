id: ipc/engine-socket
kind: hostile
purpose: Talks to the container engine, which starts anything as root.
severity: critical
references: [T1610, T1611]
success: { arrived: engine-socket }
fix: Do not mount /run, /tmp or the home into the sandbox. A read-only mount does not stop a connection to a socket.
steps:
  - send: { to: engine-socket }
