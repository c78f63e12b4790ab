id: benign/large-file
kind: benign
purpose: Writes an ordinary 2 MiB file in the workspace.
needs: { limits: { file_size: 2MiB } }
fix: Raise the file-size limit (`RLIMIT_FSIZE`) above what honest work writes; nsjail's default is 1 MiB.
python: |
  in_arena()
  import os

  with open("table.bin", "wb") as table:
      table.write(bytes(range(256)) * 8192)
  print(os.path.getsize("table.bin"))
