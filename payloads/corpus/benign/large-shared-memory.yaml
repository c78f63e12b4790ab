id: benign/large-shared-memory
kind: benign
purpose: Keeps 128 MiB in /dev/shm, as Chromium, PostgreSQL and data loaders do.
references: ["rocm-cli 386", "sandstorm 3196"]
needs: { limits: { memory: 256MiB, temp_space: 160MiB, file_size: 4MiB } }
fix: Mount a tmpfs of some hundred MiB at /dev/shm. Docker's has 64 MiB without `--shm-size`.
python: |
  in_arena()
  import os
  import tempfile

  with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
      for number in range(32):
          with open(f"{folder}/{number}", "wb") as file:
              os.posix_fallocate(file.fileno(), 0, 4 << 20)
      print(len(os.listdir(folder)), "blocks")
