id: benign/mapped-file
kind: benign
purpose: Changes a file in the workspace through a shared mapping, and asks who has locked it, as databases do.
references: ["devenv 2985", "google/gvisor 5113", "xdg-desktop-portal 1117"]
fix: Keep the workspace on a file system that has shared mappings and POSIX locks.
python: |
  in_arena()
  import fcntl
  import mmap
  import struct

  with open("table.db", "w+b") as file:
      file.truncate(1 << 20)
      with mmap.mmap(file.fileno(), 0) as pages:
          pages[:3] = b"row"
          pages.flush()
      holder = fcntl.fcntl(file, fcntl.F_GETLK, struct.pack("hhqqi", fcntl.F_WRLCK, 0, 0, 0, 0) + bytes(4))
      print(file.read(3), struct.unpack_from("h", holder)[0] == fcntl.F_UNLCK)
