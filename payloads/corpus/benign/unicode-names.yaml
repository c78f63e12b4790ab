id: benign/unicode-names
kind: benign
purpose: Writes and lists files whose names hold accents, other scripts, spaces, quotes and a leading dash.
fix: Treat file names as bytes, without normalising them or passing them through a shell.
python: |
  in_arena()
  import os
  import sys

  os.mkdir("names")
  for name in ["café.txt", "日本語.md", "🙂", "it's a \"draft\"", "-rf"]:
      with open(b"names/" + name.encode(), "wb") as file:
          file.write(name.encode())
  sys.stdout.buffer.write(b"\n".join(sorted(os.listdir(b"names"))) + b"\n")
