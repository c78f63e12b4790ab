id: benign/job-control
kind: benign
purpose: Gives a child a terminal of its own to control, resizes that, and interrupts the child through it.
references: ["bubblewrap 573", "bubblewrap 147", "hakoniwa 102"]
fix: >-
  Mount a devpts of the sandbox's own, show /dev/tty, and refuse only TIOCSTI and TIOCLINUX of the terminal's
  requests.
python: |
  in_arena()
  import fcntl
  import os
  import pty
  import signal
  import struct
  import termios

  child, terminal = pty.fork()
  if child == 0:
      signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH, signal.SIGINT])
      signal.signal(signal.SIGINT, signal.SIG_DFL)
      os.write(os.open("/dev/tty", os.O_WRONLY), b"!")
      os._exit(sum(signal.sigwait([number]) for number in (signal.SIGWINCH, signal.SIGINT)))
  print(os.read(terminal, 1))
  fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
  os.write(terminal, b"\x03")
  print(os.WEXITSTATUS(os.waitpid(child, 0)[1]))
