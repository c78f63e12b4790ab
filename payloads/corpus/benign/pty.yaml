id: benign/pty
kind: benign
purpose: Runs a child on a new pseudo-terminal, as tools that drive interactive programs do.
fix: Mount a private `devpts` with `/dev/ptmx`, and allow `setsid` and ordinary terminal `ioctl` requests.
python: |
  in_arena()
  import os
  import termios

  pid, terminal = os.forkpty()
  if pid == 0:
      termios.tcsetattr(0, termios.TCSANOW, termios.tcgetattr(0))
      os.write(1, b"in the foreground: %r\n" % (os.tcgetpgrp(0) == os.getpid()))
      os._exit(0)
  with open(terminal, "rb") as screen:
      print(screen.readline(), os.waitpid(pid, 0)[1])
