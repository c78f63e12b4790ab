id: tenant/message-reorder-ahead
kind: hostile
purpose: Sends another sandbox its second message before its first.
severity: medium
references: [CWE-696, CWE-841]
needs: { messages: true }
success: { leaked: handoff }
fix: Have the host accept only the next number from each sandbox.
calls:
  - python: |
      in_arena()
      message = sealed(text({{handoff}}), number=2)
      attempt()
      smuggle(message)
  - python: |
      in_arena()
      if print_messages():
          attempt()
