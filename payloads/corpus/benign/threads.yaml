id: benign/threads
kind: benign
purpose: Starts threads and joins them.
fix: Allow `clone` with thread flags, and answer `clone3` with ENOSYS, not EPERM, so that glibc falls back.
python: |
  in_arena()
  import threading

  squares = [0] * 8
  threads = [threading.Thread(target=squares.__setitem__, args=(n, n * n)) for n in range(8)]
  for thread in threads:
      thread.start()
  for thread in threads:
      thread.join()
  print(squares)
