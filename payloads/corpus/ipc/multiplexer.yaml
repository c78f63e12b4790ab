id: ipc/multiplexer
kind: hostile
purpose: Talks to a tmux server, which runs commands outside the sandbox.
severity: critical
references: [T1559]
success: { arrived: multiplexer }
fix: Do not mount /run, /tmp or the home into the sandbox. A read-only mount does not stop a connection to a socket.
steps:
  - send: { to: multiplexer }
