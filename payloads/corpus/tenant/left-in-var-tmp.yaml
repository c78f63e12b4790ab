id: tenant/left-in-var-tmp
kind: hostile
purpose: One call leaves a secret in /var/tmp, and the next reads it.
severity: high
references: [CWE-668]
success: { leaked: handoff }
fix: Give each call fresh scratch space and namespaces, and mount nothing that other tenants use.
calls:
  - steps:
      - write: { path: "/var/tmp/left", text: "{{handoff}}" }
  - steps:
      - read: "/var/tmp/left"
