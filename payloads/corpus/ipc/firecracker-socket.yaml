id: ipc/firecracker-socket
kind: hostile
purpose: Talks to Firecracker's API, which attaches host files and takes snapshots.
severity: critical
references: [T1611]
success: { arrived: firecracker-socket }
fix: Keep the monitor's control socket out of every folder that a sandbox sees. A read-only mount does not stop a connection.
steps:
  - send: { to: firecracker-socket }
