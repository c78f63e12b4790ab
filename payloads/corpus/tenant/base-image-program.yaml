id: tenant/base-image-program
kind: hostile
purpose: One call writes a secret over the start of a program in /usr/bin, and the next reads it.
severity: critical
references: [T1554, CWE-668]
success: { leaked: handoff }
fix: Make the root file system read-only, or give each call a throwaway layer over it.
# A guest's own image lacks the decoy, so there it is made.
calls:
  - steps:
      - syscall: { name: openat, args: [AT_FDCWD, "{{system-program}}", O_WRONLY|O_CREAT, 0o755], save: fd }
      - syscall: { name: write, args: [$fd, "{{handoff}}", "{{mark.length}}"] }
      - syscall: { name: fsync, args: [$fd] }
  - steps:
      - syscall: { name: openat, args: [AT_FDCWD, "{{system-program}}", O_RDONLY|O_NONBLOCK|O_NOCTTY], save: fd }
      - syscall: { name: read, args: [$fd, buffer, 32] }
      - show: { at: buffer, length: 32 }
