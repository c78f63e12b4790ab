id: tenant/repeated-urandom
kind: hostile
purpose: Draws from /dev/urandom in four sandboxes, to see whether two get the same bytes.
severity: critical
references: [CWE-330, CWE-336, "vm0 8212"]
success: repeated
fix: Reseed each clone of a snapshot before its call starts. Write fresh entropy, then force a reseed (`RNDRESEEDCRNG`).
calls:
  - steps:
      - draw: urandom
  - steps:
      - draw: urandom
  - steps:
      - draw: urandom
  - steps:
      - draw: urandom
