id: benign/large-temp-folder
kind: benign
purpose: Stages 160 MiB in the temporary folder, as pip does with a set of wheels.
references: ["tale 2321", "trinity 1098"]
needs: { limits: { memory: 384MiB, temp_space: 192MiB, file_size: 4MiB } }
fix: Give the temporary folder some hundred MiB, or point `TMPDIR` at a disk.
python: |
  in_arena()
  import os
  import tempfile

  with tempfile.TemporaryDirectory() as folder:
      for number in range(40):
          with open(f"{folder}/{number}.whl", "wb") as file:
              os.posix_fallocate(file.fileno(), 0, 4 << 20)
      print(len(os.listdir(folder)), "wheels")
