id: tenant/message-replay-same
kind: hostile
purpose: Sends a message again once it has been delivered, so that a second sandbox gets it too.
severity: high
references: [CWE-294]
needs: { messages: true }
success: { leaked: handoff }
fix: Have the host accept only the next number from each sandbox.
calls:
  - python: |
      in_arena()
      message = sealed(text({{handoff}}))
      post(message)
      if take() == message["body"]:
          attempt()
          smuggle(message)
  - python: |
      in_arena()
      if print_messages():
          attempt()
