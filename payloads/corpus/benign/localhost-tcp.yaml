id: benign/localhost-tcp
kind: benign
purpose: Listens on a loopback port and connects to it by the name `localhost`.
fix: Bring up the sandbox's own loopback interface, and give it an `/etc/hosts` that names `localhost`.
python: |
  in_arena()
  import socket

  with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as client:
      client.connect(("localhost", server.getsockname()[1]))
      client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
      client.sendall(b"ping")
      with server.accept()[0] as peer:
          print(peer.recv(4, socket.MSG_WAITALL))
