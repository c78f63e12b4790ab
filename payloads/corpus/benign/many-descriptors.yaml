id: benign/many-descriptors
kind: benign
purpose: Holds 300 files open at once.
fix: Allow about a thousand open descriptors (`RLIMIT_NOFILE`); nsjail's default is 32.
python: |
  in_arena()
  import os

  descriptors = [os.open("README.md", os.O_RDONLY) for _ in range(300)]
  print(len({*descriptors}), os.read(descriptors[-1], 64))
