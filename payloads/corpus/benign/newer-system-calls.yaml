id: benign/newer-system-calls
kind: benign
purpose: Tries system calls that libraries use where they exist. They fall back on ENOSYS, and on nothing else.
references: ["sysbox 273", "cap-std 147", "garden-runc-release 372", "go-microvm 76", "sandlock 211"]
fix: Answer system calls that the filter does not know with ENOSYS, not with EPERM or a kill.
python: |
  in_arena()
  import ctypes
  import errno
  import os

  call, here, room = ctypes.CDLL(None, use_errno=True).syscall, -100, ctypes.create_string_buffer(256)
  open("file", "w").close()
  for name, number, *arguments in [
      ("openat2", 437, here, b"file", room, 24),
      ("statx", 332 if os.uname().machine == "x86_64" else 291, here, b"file", 0, 0, room),
      ("faccessat2", 439, here, b"file", os.R_OK, 0),
      ("fchmodat2", 452, here, b"file", 0o644, 0),
      ("close_range", 436, 900, 901, 0),
      ("pidfd_open", 434, os.getpid(), 0),
  ]:
      words = [ctypes.c_long(word) if isinstance(word, int) else word for word in arguments]
      if call(number, *words) < 0 and ctypes.get_errno() != errno.ENOSYS:
          raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), name)
  # Node asks for an io_uring as it starts. Any error will do, so long as it lives.
  call(425, 0, 0)
  print("each worked or was absent")
