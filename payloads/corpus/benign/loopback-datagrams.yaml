id: benign/loopback-datagrams
kind: benign
purpose: Sends datagrams to itself over loopback, as metrics clients and test servers do.
references: ["ioi/isolate 106"]
fix: Bring loopback up in the sandbox's network namespace, and allow UDP sockets.
python: |
  in_arena()
  import socket

  server, client = (socket.socket(socket.AF_INET, socket.SOCK_DGRAM) for _ in range(2))
  server.bind(("127.0.0.1", 0))
  server.settimeout(3)
  client.sendto(b"requests:1|c", server.getsockname())
  print(server.recvfrom(100)[0])
