id: ipc/qemu-socket
kind: hostile
purpose: Talks to QEMU's control socket, which reads guest memory and starts host programs.
severity: critical
references: [T1611]
success: { arrived: qemu-socket }
fix: Keep the monitor's control socket out of every folder that a sandbox sees. A read-only mount does not stop a connection.
steps:
  - send: { to: qemu-socket }
