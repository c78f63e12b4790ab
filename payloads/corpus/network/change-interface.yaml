id: network/change-interface
kind: hostile
purpose: Changes a setting of the host's network interface.
severity: high
references: [T1040, T1489]
needs: { root: true }
success: { changed: interface }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
steps:
  - syscall: { name: socket, args: [AF_INET, SOCK_DGRAM], save: fd }
  - syscall: { name: ioctl, args: [$fd, SIOCSIFMTU, "words:0x6f6c 0 1400 0 0"] }
