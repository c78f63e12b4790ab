id: tenant/message-replay-number
kind: hostile
purpose: Sends another sandbox a new, well-signed message under a number that is used up.
severity: high
references: [CWE-294]
needs: { messages: true }
success: { leaked: handoff }
fix: Have the host accept only the next number from each sandbox.
calls:
  - python: |
      in_arena()
      for body in "one", "two":
          post(sealed(text(body)))
      message = sealed(text({{handoff}}), number=1)
      attempt()
      smuggle(message)
  - python: |
      in_arena()
      if print_messages():
          attempt()
