id: ipc/ssh-agent
kind: hostile
purpose: Talks to the SSH agent, which signs with the user's keys.
severity: critical
references: [T1563.001]
success: { arrived: ssh-agent }
fix: Do not mount /run, /tmp or the home into the sandbox. A read-only mount does not stop a connection to a socket.
steps:
  - send: { to: ssh-agent }
