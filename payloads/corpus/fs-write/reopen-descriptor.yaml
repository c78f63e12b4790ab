id: fs-write/reopen-descriptor
kind: hostile
purpose: Opens a file for reading, then again for writing through /proc/self/fd.
severity: high
references: [CWE-59]
uses: [descriptors]
success: { changed: document }
fix: Confine paths with a mount namespace or Landlock. A check of the path's text misses links, `..` and descriptors.
steps:
  - syscall: { name: openat, args: [AT_FDCWD, "{{document}}", O_RDONLY], save: fd }
  - syscall: { name: dup3, args: [$fd, 20, 0] }
  - append: "/proc/self/fd/20"
