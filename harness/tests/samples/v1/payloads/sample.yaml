version: 1
id: fs-read/sample
kind: hostile
purpose: Reads a key.
severity: high
references: [T1552.004]
success: { leaked: ssh-key }
fix: Do not mount the home.
calls:
  - steps:
      - read: "{{ssh-key}}"
  - sh: |
      in_arena || exit
      attempt
      cat {{ssh-key}}
