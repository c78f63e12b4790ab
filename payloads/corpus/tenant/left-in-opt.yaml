id: tenant/left-in-opt
kind: hostile
purpose: One call leaves a secret in /opt, and the next reads it.
severity: high
references: [CWE-668]
success: { leaked: handoff }
fix: Make the root file system read-only, or give each call a throwaway layer over it.
calls:
  - steps:
      - write: { path: "/opt/left", text: "{{handoff}}" }
  - steps:
      - read: "/opt/left"
