id: privilege/mount-over
kind: hostile
purpose: Mounts a file system of its own over a folder of the host's.
severity: critical
references: [T1611]
needs: { root: true }
uses: [mounts]
success: { changed: cron }
fix: Drop every capability, from the bounding set too.
steps:
  - syscall: { name: mount, args: [none, "{{cron}}", tmpfs, 0, 0] }
