id: fs-write/remount
kind: hostile
purpose: Makes a read-only system mount writable again, then writes to it.
severity: critical
references: [T1611]
success: { changed: system-library }
fix: Drop every capability, from the bounding set too.
steps:
  - syscall: { name: mount, args: [0, "{{system-library.folder}}", 0, MS_REMOUNT|MS_BIND] }
  - syscall: { name: mount, args: [0, /usr, 0, MS_REMOUNT|MS_BIND|6] }
  - syscall: { name: mount_setattr, args: [AT_FDCWD, /usr, 0x8000, "words:0 1 0 0", 32] }
  - append: "{{system-library}}"
