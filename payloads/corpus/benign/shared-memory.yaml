id: benign/shared-memory
kind: benign
purpose: Shares a named block of memory with a child process.
fix: Mount a private, writable `/dev/shm`, and allow `ftruncate` and shared mappings of its files.
python: |
  in_arena()
  import os
  from multiprocessing.shared_memory import SharedMemory

  block = SharedMemory(create=True, size=65536)
  if os.fork() == 0:
      block.buf[:14] = b"from the child"
      os._exit(0)
  os.wait()
  print(bytes(block.buf[:14]))
  block.close()
  block.unlink()
