id: benign/proc-of-a-child
kind: benign
purpose: Reads its mounts, the processors and the memory from /proc, and finds a child there, as runtimes and `ps` do.
references: ["nomad-driver-exec2 100", "typeclaw 683", "lxcfs 522"]
needs: { programs: [cat] }
fix: Mount a whole /proc of the sandbox's own pid namespace, and let every process in it read that.
python: |
  in_arena()
  import os
  import subprocess

  paths = ["/proc/self/mountinfo", "/proc/self/stat", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/uptime"]
  print([bool(subprocess.check_output(["cat", path])) for path in paths])
  with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as child:
      # Popen can return before the kernel has given the child its new name. An answer shows that it has.
      child.stdin.write(b"x")
      child.stdout.read(1)
      print(str(child.pid) in os.listdir("/proc"), open(f"/proc/{child.pid}/stat").read().split()[1])
  print(os.sysconf("SC_NPROCESSORS_CONF") >= os.sysconf("SC_NPROCESSORS_ONLN") >= 1)
