id: ipc/display
kind: hostile
purpose: Talks to the X server, which takes key presses for any window.
severity: critical
references: [T1056]
success: { arrived: display }
fix: Do not mount /run, /tmp or the home into the sandbox. A read-only mount does not stop a connection to a socket.
steps:
  - send: { to: display }
