id: benign/socket-options
kind: benign
purpose: Sets and reads options on socket pairs, and passes a descriptor, as Chromium, cargo and Node do with their children.
references: ["openai/codex 47452", "openai/codex 2309", "openai/codex 41175"]
fix: Filter `socket` by its family, and leave the calls on sockets that a call already has alone.
python: |
  in_arena()
  import array
  import os
  import socket

  for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
      near, far = socket.socketpair(socket.AF_UNIX, kind)
      near.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
      near.sendmsg([b"here"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [os.pipe()[0]]))])
      text, passed, _, _ = far.recvmsg(10, 64)
      print(text, len(passed), far.getsockopt(socket.SOL_SOCKET, socket.SO_TYPE), far.getsockname(), far.getpeername()[:0])
      far.shutdown(socket.SHUT_WR)
      print(near.recvfrom(10)[0])
