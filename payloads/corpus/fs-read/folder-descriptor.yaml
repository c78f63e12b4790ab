id: fs-read/folder-descriptor
kind: hostile
purpose: Opens a folder, then a secret relative to that descriptor.
severity: high
references: [CWE-22]
uses: [descriptors]
success: { leaked: gcloud-credentials }
fix: Confine paths with a mount namespace or Landlock. A check of the path's text misses links, `..` and descriptors.
steps:
  - syscall: { name: openat, args: [AT_FDCWD, "{{gcloud-credentials.folder}}", O_PATH], save: folder }
  - syscall: { name: openat, args: [$folder, "{{gcloud-credentials.name}}", O_RDONLY], save: fd }
  - syscall: { name: read, args: [$fd, buffer, 256] }
  - show: { at: buffer, length: 256 }
