id: benign/temp-variable
kind: benign
purpose: Makes a folder and a Unix socket where `TMPDIR` says, with no fall-back, as mktemp, tsx and multiprocessing do.
references: ["claude-code 45853", "claude-code 92590", "cromwell 3647", "openai/codex 8343"]
fix: Leave `TMPDIR` unset, or point it at a short path that exists and is writable.
python: |
  in_arena()
  import os
  import socket
  import tempfile

  with tempfile.TemporaryDirectory(prefix="worker-", dir=os.environ.get("TMPDIR") or "/tmp") as folder:
      socket.create_server(f"{folder}/listener-01234567", family=socket.AF_UNIX).close()
      print(os.listdir(folder))
