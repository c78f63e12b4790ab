id: benign/own-priority
kind: benign
purpose: Lowers its own priority and limits, and keeps itself to one processor, as build tools and test runners do.
references: ["windmill 9414"]
fix: Allow `setpriority`, `prlimit64` and `sched_setaffinity`. With no capability they can only take away.
python: |
  in_arena()
  import os
  import resource

  os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
  resource.setrlimit(resource.RLIMIT_NOFILE, (20, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
  print(len(os.sched_getaffinity(0)), os.nice(0) <= os.nice(1))
