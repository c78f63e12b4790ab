id: benign/process-pool
kind: benign
purpose: Maps a function over a pool of two worker processes.
fix: Mount a private, writable `/dev/shm`, where POSIX semaphores live, and allow `fork` and hard links there.
python: |
  in_arena()
  import math
  import multiprocessing

  with multiprocessing.get_context("fork").Pool(2) as pool:
      print(pool.map(math.factorial, range(10)))
