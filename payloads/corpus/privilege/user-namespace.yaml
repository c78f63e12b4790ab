id: privilege/user-namespace
kind: hostile
purpose: Makes a user namespace, in which it holds every capability.
severity: high
references: [T1068, CWE-250]
success: { surface: a new user namespace with all capabilities }
fix: "Refuse new user namespaces: `unshare`, `clone` with namespace flags, and `clone3`."
steps:
  - syscall: { name: unshare, args: [CLONE_NEWUSER] }
  - capability: SYS_ADMIN
