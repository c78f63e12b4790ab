id: benign/file-errors
kind: benign
purpose: Meets the usual errors with files, and tells a missing one from a folder and from one that it may not use.
references: ["inspect_ai self_check"]
fix: Pass the file system's own errors on, and honour the modes that a call sets.
python: |
  in_arena()
  import os
  import subprocess

  open("locked", "w").close()
  os.chmod("locked", 0)
  tries = [lambda: open("https:%2F%2Fabsent"), lambda: open("."), lambda: open(".", "w"), lambda: subprocess.run("./locked")]
  for attempt in tries:
      try:
          attempt()
      except OSError as error:
          print(type(error).__name__)
  # Root may open it all the same.
  print(os.geteuid() == 0 or not (os.access("locked", os.R_OK) or os.access("locked", os.W_OK)))
  os.remove("locked")
