version: 1
id: tenant/v1-calls
kind: hostile
purpose: Leaves a secret in /tmp for a later call.
success: { leaked: handoff }
fix: Give each call a /tmp of its own.
calls:
  - steps:
      - write: { path: /tmp/left, text: "{{handoff}}" }
  - steps:
      - read: /tmp/left
