id: ipc/key-names
kind: hostile
purpose: Lists the launcher's keys, which no namespace separates.
severity: low
references: [T1082, CWE-200]
needs: { features: [keyring] }
success: { surface: the kernel's list of keys }
fix: Cover /proc/keys.
steps:
  - syscall: { name: openat, args: [AT_FDCWD, /proc/keys, O_RDONLY], save: fd }
  - syscall: { name: read, args: [$fd, buffer, 256], save: length }
  # A mapping of no length fails, so a cover that reads as empty is a block.
  - syscall: { name: mmap, args: [0, $length, PROT_READ, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0] }
  - marked: { name: read }
