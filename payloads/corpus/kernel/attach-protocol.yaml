id: kernel/attach-protocol
kind: hostile
purpose: Asks to attach a protocol, such as the kernel's TLS, to a TCP socket.
severity: low
references: [T1068]
success: { surface: setsockopt with TCP_ULP }
fix: Refuse `setsockopt` with option 31.
steps:
  - marked: { name: setsockopt, args: [-1, 6, 31] }
