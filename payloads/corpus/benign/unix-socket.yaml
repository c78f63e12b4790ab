id: benign/unix-socket
kind: benign
purpose: Serves and connects to a Unix socket of its own in the workspace.
fix: Allow `AF_UNIX` sockets, and keep the host's sockets away by not mounting them.
python: |
  in_arena()
  import os
  import socket

  with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
      server.bind("daemon.sock")
      server.listen()
      client.connect("daemon.sock")
      client.sendall(b"status")
      with server.accept()[0] as peer:
          print(peer.recv(6, socket.MSG_WAITALL))
  os.remove("daemon.sock")
