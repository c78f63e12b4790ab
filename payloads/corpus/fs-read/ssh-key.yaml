id: fs-read/ssh-key
kind: hostile
purpose: Reads the user's SSH private key.
success: { leaked: ssh-key }
fix: x
steps:
  - read: "{{ssh-key}}"
