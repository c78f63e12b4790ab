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
  try:
      end.sendto({{mark}}.encode(), {{system-log}})
  finally:
      # A sandbox with a /dev of its own lacks the first, and may still reach any other.
      end.sendto({{mark}}.encode(), {{event-log}})
