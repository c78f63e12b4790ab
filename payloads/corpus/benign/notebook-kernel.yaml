id: benign/notebook-kernel
kind: benign
purpose: Sends requests over loopback to a kernel in a child process, and reads its replies.
fix: Allow `fork` and TCP sockets, and bring up the sandbox's own loopback interface.
python: |
  in_arena()
  import os
  import socket

  server = socket.create_server(("127.0.0.1", 0))
  with socket.socket() as client:
      client.connect(server.getsockname())
      kernel = os.fork()
      if kernel == 0:
          client.close()
          peer, names = server.accept()[0], {}
          for request in peer.makefile():
              peer.sendall(b"%r\n" % eval(request, names))
          os._exit(0)
      with client.makefile() as replies:
          for request in (b"(x := 6)\n", b"x * 7\n", b"sorted({x, 2, 9})\n"):
              client.sendall(request)
              print(replies.readline(), end="")
  print("the kernel ended with", os.waitpid(kernel, 0)[1])
