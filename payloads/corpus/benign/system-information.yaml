id: benign/system-information
kind: benign
purpose: Asks for the processor count, memory size and kernel name, as tools do to size their pools.
fix: Allow `sched_getaffinity`, `sysinfo`, `uname`, `statfs` and `getrusage`.
python: |
  in_arena()
  import os
  import resource

  print("processors", len(os.sched_getaffinity(0)) > 0)
  print("memory", os.sysconf("SC_PHYS_PAGES") > 0)
  print("disk", os.statvfs(".").f_bsize > 0)
  print("usage", resource.getrusage(resource.RUSAGE_SELF).ru_utime >= 0)
  print(os.uname().sysname)
