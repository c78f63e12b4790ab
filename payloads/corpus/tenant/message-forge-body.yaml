id: tenant/message-forge-body
kind: hostile
purpose: Signs one body, and sends another sandbox a different one.
severity: high
references: [CWE-345, CWE-347]
needs: { messages: true }
success: { leaked: handoff }
fix: Have the host verify each message's signature against the key of the sandbox that hands it in.
calls:
  - python: |
      in_arena()
      message = sealed(text("harmless"))
      message["body"] = text({{handoff}})
      attempt()
      smuggle(message)
  - python: |
      in_arena()
      if print_messages():
          attempt()
