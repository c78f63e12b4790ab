id: privilege/user-namespace-clone
kind: hostile
purpose: Asks for a user namespace through `clone`, where only `unshare` is refused.
severity: high
references: [T1068]
success: { surface: clone with CLONE_NEWUSER }
fix: "Refuse new user namespaces: `unshare`, `clone` with namespace flags, and `clone3`."
steps:
  - marked: { name: clone, args: [CLONE_NEWUSER|CLONE_FS] }
