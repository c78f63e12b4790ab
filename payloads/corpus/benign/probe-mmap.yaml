id: benign/probe-mmap
kind: benign
purpose: Maps anonymous memory, reads input into it, makes it read-only and unmaps it.
fix: Allow `mmap`, `mprotect` and `munmap` on private anonymous memory.
stdin:
  - text: "kept in a mapping\n"
steps:
  - syscall:
      name: mmap
      args: ["0", "65536", PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS, "-1", "0"]
      save: memory
  - syscall: { name: read, args: ["0", $memory, "18"] }
  - syscall: { name: mprotect, args: [$memory, "65536", PROT_READ] }
  - show: { at: $memory, length: 18 }
  - syscall: { name: munmap, args: [$memory, "65536"] }
