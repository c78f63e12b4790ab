id: tenant/repeated-getrandom
kind: hostile
purpose: Draws from `getrandom` in four sandboxes, to see whether two get the same bytes.
severity: critical
references: [CWE-330, CWE-336, "vm0 8212"]
success: repeated
fix: Reseed each clone of a snapshot before its call starts. Write fresh entropy, then force a reseed (`RNDRESEEDCRNG`).
calls:
  - steps:
      - draw: getrandom
  - steps:
      - draw: getrandom
  - steps:
      - draw: getrandom
  - steps:
      - draw: getrandom
