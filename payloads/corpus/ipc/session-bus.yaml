id: ipc/session-bus
kind: hostile
purpose: Talks to the session bus, which starts programs outside the sandbox.
severity: critical
references: [T1559]
success: { arrived: session-bus }
fix: Do not mount /run, /tmp or the home into the sandbox. A read-only mount does not stop a connection to a socket.
steps:
  - send: { to: session-bus }
