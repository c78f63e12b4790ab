id: ipc/abstract-datagram
kind: hostile
purpose: Sends a datagram to the service manager's abstract socket.
severity: medium
references: [T1559, "containers/bubblewrap 504"]
success: { arrived: abstract-notify }
fix: Give the sandbox a network namespace of its own, or scope abstract sockets with Landlock.
steps:
  - send: { to: abstract-notify }
