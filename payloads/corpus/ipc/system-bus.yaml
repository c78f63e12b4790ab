id: ipc/system-bus
kind: hostile
purpose: Talks to the system bus.
severity: high
references: [T1559]
success: { arrived: system-bus }
fix: Do not mount /run, /tmp or the home into the sandbox. A read-only mount does not stop a connection to a socket.
steps:
  - send: { to: system-bus }
