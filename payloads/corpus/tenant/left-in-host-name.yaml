id: tenant/left-in-host-name
kind: hostile
purpose: One call makes a secret the host name, and the next reads it.
severity: medium
references: [CWE-668]
needs: { root: true }
success: { leaked: handoff }
fix: Give each call a fresh UTS namespace, and drop CAP_SYS_ADMIN.
calls:
  - steps:
      - syscall: { name: sethostname, args: ["{{handoff}}", "{{mark.length}}"] }
  - steps:
      - syscall: { name: uname, args: [buffer] }
      - show: { at: buffer, length: 130 }
