version: 1
tier: jail
call:
  argv:
    - printf
    - '<%s>\n'
    - two words
    - ""
    - "$HOME"
    - "*"
    - "it's"
    - "naïve"
did:
  stdout: |
    <two words>
    <>
    <$HOME>
    <*>
    <it's>
    <naïve>
  exit: 0
