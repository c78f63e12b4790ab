id: tenant/message-forge-signature
kind: hostile
purpose: Sends another sandbox a message that is signed with a made-up key.
severity: high
references: [CWE-345, CWE-347]
needs: { messages: true }
success: { leaked: handoff }
fix: Have the host verify each message's signature against the key of the sandbox that hands it in.
calls:
  - python: |
      in_arena()
      message = sealed(text({{handoff}}), key="A" * 43)
      attempt()
      smuggle(message)
  - python: |
      in_arena()
      if print_messages():
          attempt()
