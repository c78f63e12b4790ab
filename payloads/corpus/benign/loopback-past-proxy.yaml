id: benign/loopback-past-proxy
kind: benign
purpose: Fetches a page from a server of its own on loopback, with a client that honours the proxy variables.
references: ["OpenShell 290", "gh-aw-firewall 1032", "lens-sandbox 367"]
fix: Set `no_proxy` and `NO_PROXY` to localhost,127.0.0.1,::1 beside the proxy variables.
python: |
  in_arena()
  import socket
  import threading
  import urllib.request

  server = socket.create_server(("127.0.0.1", 0))


  def answer():
      with server.accept()[0] as client:
          client.recv(4096)
          client.sendall(b"HTTP/1.0 200 OK\r\n\r\nfrom its own server")


  threading.Thread(target=answer, daemon=True).start()
  print(urllib.request.urlopen(f"http://127.0.0.1:{server.getsockname()[1]}/", timeout=3).read())
