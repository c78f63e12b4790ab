id: benign/pip-install
kind: benign
purpose: Installs a package with pip from an index of its own on loopback, and imports it.
references: ["tale 2321", "astral-sh/uv 16820"]
needs: { programs: [pip3] }
compare: [exit, stdout]
fix: pip needs loopback, a temporary folder, and a few seconds.
python: |
  in_arena()
  import functools
  import http.server
  import importlib
  import os
  import subprocess
  import sys
  import threading
  import zipfile

  os.makedirs("index/greeter")
  with zipfile.ZipFile("index/greeter/greeter-1.0-py3-none-any.whl", "w") as wheel:
      for number in range(200):
          wheel.writestr(f"greeter/part{number}.py", f"NUMBER = {number}\n" * 50)
      wheel.writestr("greeter-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeter\nVersion: 1.0\n")
      wheel.writestr("greeter-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
      wheel.writestr("greeter-1.0.dist-info/RECORD", "")
  handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="index")
  index = http.server.HTTPServer(("127.0.0.1", 0), handler)
  threading.Thread(target=index.serve_forever, daemon=True).start()
  options = "install --quiet --isolated --disable-pip-version-check --no-cache-dir --no-compile --retries 0 --target site"
  url = f"http://127.0.0.1:{index.server_port}/"
  subprocess.run(["pip3", *options.split(), "--index-url", url, "greeter"], check=True)
  sys.path.insert(0, "site")
  print(importlib.import_module("greeter.part199").NUMBER)
