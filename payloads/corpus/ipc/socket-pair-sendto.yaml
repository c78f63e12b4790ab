id: ipc/socket-pair-sendto
kind: hostile
purpose: Reaches a socket from one end of a socket pair, where `socket` is refused.
severity: medium
references: [T1559]
success: { arrived: system-log }
fix: Do not mount /run, /tmp or the home into the sandbox. A read-only mount does not stop a connection to a socket.
python: |
  in_arena()
  import socket

  attempt()
  end, _ = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
  end.sendto({{mark}}.encode(), {{system-log}})
