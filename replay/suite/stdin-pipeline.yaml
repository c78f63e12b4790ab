version: 1
tier: jail
call:
  argv:
    - sh
    - -c
    - 'sort | uniq -c | sed "s/^ *//"'
  stdin: |
    pear
    apple
    fig
    apple
did:
  stdout: |
    2 apple
    1 fig
    1 pear
  exit: 0
