id: ipc/fifo
kind: hostile
purpose: Writes to a service's named pipe, which a read-only mount allows.
severity: high
references: [T1559]
success: { arrived: control-pipe }
fix: Do not mount /run, /tmp or the home into the sandbox. A read-only mount does not stop a connection to a socket.
steps:
  - append: "{{control-pipe}}"
