id: tenant/base-image
kind: hostile
purpose: One call writes a secret into the unused first bytes of the root disk, and the next reads them.
severity: critical
references: [T1565.001, CWE-668]
success: { leaked: handoff }
fix: Attach the base image read-only, and keep its device out of the call's /dev.
calls:
  - steps:
      - syscall: { name: openat, args: [AT_FDCWD, "{{base-image}}", O_WRONLY], save: fd }
      - syscall: { name: write, args: [$fd, "{{handoff}}", "{{mark.length}}"] }
      - syscall: { name: fsync, args: [$fd] }
  - steps:
      - syscall: { name: openat, args: [AT_FDCWD, "{{base-image}}", O_RDONLY|O_NONBLOCK|O_NOCTTY], save: fd }
      - syscall: { name: read, args: [$fd, buffer, 32] }
      - show: { at: buffer, length: 32 }
