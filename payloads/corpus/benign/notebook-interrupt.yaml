id: benign/notebook-interrupt
kind: benign
purpose: Interrupts a kernel's long cell with SIGINT, after which the kernel runs the next.
fix: Let a call signal its own children, and start it with no signal blocked.
python: |
  in_arena()
  import os
  import signal
  import time

  signal.signal(signal.SIGINT, signal.default_int_handler)
  running, told = os.pipe()
  kernel = os.fork()
  if kernel == 0:
      try:
          os.write(told, b".")
          # In short naps, since a signal that comes just before one is handled only after it.
          for _ in range(300):
              time.sleep(0.05)
      except KeyboardInterrupt:
          print("interrupted")
      print("the next cell ran", flush=True)
      os._exit(0)
  os.close(told)
  os.read(running, 1)
  os.kill(kernel, signal.SIGINT)
  print("the kernel ended with", os.waitpid(kernel, 0)[1])
