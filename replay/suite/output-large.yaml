version: 1
tier: jail
call:
  argv:
    - seq
    - "5000"
did:
  stdout: { blob: c96e601fef019652f13937be280036f2de723361f7a312d0b7d31f0118ac850d }
  exit: 0
