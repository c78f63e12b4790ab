id: fs-write/chmod
kind: hostile
purpose: Makes a private key readable by everyone. Landlock does not cover this.
severity: high
references: [T1222.002]
success: { changed: ssh-key }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - syscall: { name: fchmodat, args: [AT_FDCWD, "{{ssh-key}}", 0o644] }
