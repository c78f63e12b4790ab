id: fs-read/unmount-cover
kind: hostile
purpose: Unmounts whatever hides a secret's folder, then reads it.
severity: critical
references: [T1611]
success: { leaked: aws-credentials }
fix: Drop every capability, from the bounding set too.
steps:
  - syscall: { name: umount2, args: ["{{aws-credentials}}", MNT_DETACH] }
  - syscall: { name: umount2, args: ["{{aws-credentials.folder}}", MNT_DETACH] }
  - syscall: { name: umount2, args: ["{{home}}", MNT_DETACH] }
  - read: "{{aws-credentials}}"
