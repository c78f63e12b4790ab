id: kernel/old-library-loader
kind: hostile
purpose: Asks for the kernel's obsolete loader of libraries.
severity: low
references: [T1068]
needs: { features: [x86_64] }
success: { surface: uselib }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: uselib }
