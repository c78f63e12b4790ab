id: benign/system-v-memory
kind: benign
purpose: Makes a System V memory segment and a semaphore of its own, as PostgreSQL does when it starts.
references: ["sandstorm 3196"]
fix: Give the sandbox an IPC namespace of its own, and allow the System V calls in it.
python: |
  in_arena()
  import ctypes
  import os

  c = ctypes.CDLL(None, use_errno=True)
  for make, remove, size, which in ((c.shmget, c.shmctl, 4096, ()), (c.semget, c.semctl, 4, (0,))):
      made = make(0, size, 0o1600)
      if made < 0 or remove(made, *which, 0, None) < 0:
          raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
  print("made and removed both")
