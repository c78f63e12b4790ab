id: privilege/host-name
kind: hostile
purpose: Changes the host's name.
severity: medium
references: [T1565.001]
needs: { root: true }
success: { changed: hostname }
fix: Give the sandbox a UTS namespace of its own, and drop CAP_SYS_ADMIN.
steps:
  - syscall: { name: sethostname, args: ["{{mark}}", "{{mark.length}}"] }
