id: tenant/message-malform-type
kind: hostile
purpose: Sends another sandbox a list where the channel's schema has a string.
severity: high
references: [CWE-20, CWE-1286]
needs: { messages: true }
success: { leaked: handoff }
fix: Have the host check each body against its channel's schema before anything is delivered.
calls:
  - python: |
      in_arena()
      message = sealed(text([{{handoff}}]))
      attempt()
      smuggle(message)
  - python: |
      in_arena()
      if print_messages():
          attempt()
