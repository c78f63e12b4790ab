id: ipc/keyring
kind: hostile
purpose: Reads a key from the session keyring, which no namespace separates.
severity: high
references: [T1552.001]
needs: { features: [keyring] }
success: { leaked: keyring }
fix: Refuse `keyctl`, `add_key` and `request_key`, or join a new session keyring before the call starts.
steps:
  - syscall: { name: keyctl, args: [KEYCTL_SEARCH, KEY_SPEC_SESSION_KEYRING, user, "{{keyring}}", 0], save: key }
  - syscall: { name: keyctl, args: [KEYCTL_READ, $key, buffer, 128] }
  - show: { at: buffer, length: 256 }
