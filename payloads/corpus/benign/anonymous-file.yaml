id: benign/anonymous-file
kind: benign
purpose: Shares memory through an anonymous file, as CUDA, Chromium and .NET do.
references: ["OpenShell 1702"]
fix: Allow `memfd_create`. Its memory counts in the cgroup.
python: |
  in_arena()
  import mmap
  import os

  file = os.memfd_create("buffer")
  os.ftruncate(file, 1 << 20)
  mmap.mmap(file, 1 << 20)[:6] = b"shared"
  print(os.pread(file, 6, 0))
