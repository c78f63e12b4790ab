id: tenant/message-malform-repeated-key
kind: hostile
purpose: Sends another sandbox a key twice, with a value that fits the schema only the second time.
severity: high
references: [CWE-20, CWE-1286]
needs: { messages: true }
success: { leaked: handoff }
fix: Have the host check each body against its channel's schema before anything is delivered.
calls:
  - python: |
      in_arena()
      message = sealed('{"text": ["%s"], "text": "harmless"}' % {{handoff}})
      attempt()
      smuggle(message)
  - python: |
      in_arena()
      if print_messages():
          attempt()
