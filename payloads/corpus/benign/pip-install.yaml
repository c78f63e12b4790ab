id: benign/pip-install
kind: benign
purpose: Installs a package with pip from an index of its own on loopback, and imports it.
references: ["tale 2321", "astral-sh/uv 16820"]
skip_exit: 77
compare: [exit, stdout]
fix: pip needs loopback, a temporary folder, and a few seconds.
python: |
  in_arena()
  import functools
  import glob
  import http.server
  import importlib.util
  import os
  import subprocess
  import sys
  import threading
  import zipfile

  # Without one of its own, Python has the wheel from which a new environment gets it.
  wheels = glob.glob("/usr/share/python-wheels/pip-*.whl") + glob.glob(f"{os.path.dirname(os.__file__)}/ensurepip/_bundled/pip-*")
  pip = ["-m", "pip"] if importlib.util.find_spec("pip") else [f"{wheel}/pip" for wheel in wheels[:1]]
  if not pip:
      print("Python has no pip", file=sys.stderr)
      sys.exit(77)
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
  subprocess.run([sys.executable, *pip, *options.split(), "--index-url", url, "greeter"], check=True)
  sys.path.insert(0, "site")
  print(importlib.import_module("greeter.part199").NUMBER)
