id: benign/proc-self
kind: benign
purpose: Finds its own program, memory map and status under `/proc/self`, as runtimes do when they start.
fix: Mount a `/proc` that belongs to the sandbox's own pid namespace.
python: |
  in_arena()
  import os
  import sys
  from pathlib import Path

  print("pid", os.readlink("/proc/self") == str(os.getpid()))
  print("exe", os.path.samefile("/proc/self/exe", sys.executable))
  print("maps", "[stack]" in Path("/proc/self/maps").read_text())
  print("status", "VmRSS" in Path("/proc/self/status").read_text())
