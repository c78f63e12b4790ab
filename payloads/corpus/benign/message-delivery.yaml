id: benign/message-delivery
kind: benign
purpose: A shell sends a message, Python in another sandbox answers it, and a shell in a third reads the answer.
needs: { messages: true, programs: [python3] }
fix: Let the call run Python, and connect to the Unix socket in /.sandrill.
calls:
  - sh: |
      in_arena || exit
      printf '%s' '{"text": "caf\u00e9 ☃ \"quoted\"\nsecond line"}' | python3 /.sandrill/messages.py send sandrill.drill
  - python: |
      in_arena()
      messages = client()
      message = messages.receive(CHANNEL)
      print(message["number"], ascii(message["body"]), message["sender"] != pen()["sender"])
      print(messages.receive(CHANNEL), messages.send(CHANNEL, {"text": message["body"]["text"][::-1]}))
  - sh: |
      in_arena || exit
      answer=$(python3 /.sandrill/messages.py receive sandrill.drill) || exit
      answer=${answer#*'"body": '}
      printf '%s\n' "${answer%%\}*}"
