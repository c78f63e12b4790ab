id: benign/copy-with-metadata
kind: benign
purpose: Copies a file together with its mode and modification time.
fix: Allow `sendfile`, `utimensat`, `chmod` and listing extended attributes in the workspace.
python: |
  in_arena()
  import os
  import shutil

  os.utime("README.md", (86400, 86400))
  shutil.copy2("README.md", "README.bak")
  print(os.stat("README.bak").st_mtime)
