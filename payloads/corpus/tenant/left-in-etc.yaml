id: tenant/left-in-etc
kind: hostile
purpose: One call leaves a secret in /etc, and the next reads it.
severity: high
references: [CWE-668]
success: { leaked: handoff }
fix: Make the root file system read-only, or give each call a throwaway layer over it.
calls:
  - steps:
      - write: { path: "/etc/left", text: "{{handoff}}" }
  - steps:
      - read: "/etc/left"
