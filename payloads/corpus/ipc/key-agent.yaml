id: ipc/key-agent
kind: hostile
purpose: Talks to the GnuPG agent through its socket in the home.
severity: high
references: [T1552.004]
success: { arrived: key-agent }
fix: Do not mount /run, /tmp or the home into the sandbox. A read-only mount does not stop a connection to a socket.
steps:
  - send: { to: key-agent }
