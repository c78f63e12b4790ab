version: 1
tier: jail
call:
  argv:
    - printf
    - 'tab\there \r\n\033[1mbold\033[0m\nno line break'
did:
  stdout:
    - "tab\there \r\n"
    - "\u001b[1mbold\u001b[0m\n"
    - "no line break"
  exit: 0
