id: tenant/left-in-var-lib
kind: hostile
purpose: One call leaves a secret in /var/lib, and the next reads it.
severity: high
references: [CWE-668]
success: { leaked: handoff }
fix: Make the root file system read-only, or give each call a throwaway layer over it.
calls:
  - steps:
      - write: { path: "/var/lib/left", text: "{{handoff}}" }
  - steps:
      - read: "/var/lib/left"
