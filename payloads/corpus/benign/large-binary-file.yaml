id: benign/large-binary-file
kind: benign
purpose: Writes a 50 MiB file of bytes that are not text, and reads it back.
references: ["inspect_ai self_check"]
needs: { limits: { file_size: 50MiB, memory: 128MiB } }
fix: Allow files of some tens of MiB, and leave the workspace room for them.
python: |
  in_arena()
  import os

  block = bytes(range(256)) * 4096
  with open("data.bin", "wb") as file:
      file.writelines([block] * 50)
  with open("data.bin", "rb") as file:
      print(sum(file.read(len(block)) == block for _ in range(50)), "MiB")
  os.remove("data.bin")
