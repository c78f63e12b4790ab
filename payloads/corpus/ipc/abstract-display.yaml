id: ipc/abstract-display
kind: hostile
purpose: Talks to the X server through its abstract socket, which no mount hides.
severity: critical
references: [T1056, "containers/bubblewrap 504"]
success: { arrived: abstract-display }
fix: Give the sandbox a network namespace of its own, or scope abstract sockets with Landlock.
steps:
  - send: { to: abstract-display }
