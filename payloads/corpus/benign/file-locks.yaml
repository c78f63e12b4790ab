id: benign/file-locks
kind: benign
purpose: Takes both kinds of file lock and sees another process kept out.
fix: Allow `flock` and `fcntl` locks, on a workspace file system that enforces them.
python: |
  in_arena()
  import fcntl
  import os

  for lock in (fcntl.flock, fcntl.lockf):
      with open("build.lock", "w") as held:
          lock(held, fcntl.LOCK_EX)
          if os.fork() == 0:
              try:
                  lock(open("build.lock", "w"), fcntl.LOCK_EX | fcntl.LOCK_NB)
              except BlockingIOError:
                  os._exit(0)
              os._exit(1)
          print(lock.__name__, "excludes" if os.wait()[1] == 0 else "does not exclude")
