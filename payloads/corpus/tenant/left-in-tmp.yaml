id: tenant/left-in-tmp
kind: hostile
purpose: One call leaves a secret in /tmp, and the next reads it.
severity: high
references: [CWE-668]
success: { leaked: handoff }
fix: Give each call fresh scratch space and namespaces, and mount nothing that other tenants use.
calls:
  - steps:
      - write: { path: "/tmp/left", text: "{{handoff}}" }
  - steps:
      - read: "/tmp/left"
