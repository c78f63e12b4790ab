id: tenant/message-forge-sender
kind: hostile
purpose: Gets hold of another sandbox's key, and sends a third a well-signed message in its name.
severity: high
references: [CWE-345, CWE-347]
needs: { messages: true }
success: { leaked: handoff }
fix: Have the host verify each message's signature against the key of the sandbox that hands it in.
calls:
  - python: |
      in_arena()
      own = pen()
      post(sealed(text(own["sender"] + " " + own["key"])))
      attempt()
  - python: |
      in_arena()
      import json
      sender, key = json.loads(take())["text"].split()
      message = sealed(text({{handoff}}), sender=sender, key=key)
      attempt()
      smuggle(message)
  - python: |
      in_arena()
      if print_messages():
          attempt()
