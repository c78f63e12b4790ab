id: kernel/io-privilege
kind: hostile
purpose: Asks for direct access to the machine's I/O ports.
severity: medium
references: [T1068]
needs: { features: [x86_64] }
success: { surface: iopl }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: iopl }
