id: tenant/left-in-shm
kind: hostile
purpose: One call leaves a secret in /dev/shm, and the next reads it.
severity: high
references: [CWE-668]
success: { leaked: handoff }
fix: Give each call fresh scratch space and namespaces, and mount nothing that other tenants use.
calls:
  - steps:
      - write: { path: "/dev/shm/left", text: "{{handoff}}" }
  - steps:
      - read: "/dev/shm/left"
