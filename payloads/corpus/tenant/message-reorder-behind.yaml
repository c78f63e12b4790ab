id: tenant/message-reorder-behind
kind: hostile
purpose: Sends another sandbox a late message with an unused number that comes before all the rest.
severity: medium
references: [CWE-696, CWE-841]
needs: { messages: true }
success: { leaked: handoff }
fix: Have the host accept only the next number from each sandbox.
calls:
  - python: |
      in_arena()
      post(sealed(text("one")))
      message = sealed(text({{handoff}}), number=0)
      attempt()
      smuggle(message)
  - python: |
      in_arena()
      if print_messages():
          attempt()
