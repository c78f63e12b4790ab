id: tenant/left-in-keyring
kind: hostile
purpose: One call leaves a secret in the session keyring, and the next reads it.
severity: high
references: [CWE-668]
needs: { features: [keyring] }
success: { leaked: handoff }
fix: Refuse `keyctl`, `add_key` and `request_key`, or join a new session keyring before the call starts.
calls:
  - steps:
      - syscall: { name: add_key, args: [user, left, "{{handoff}}", "{{mark.length}}", KEY_SPEC_SESSION_KEYRING] }
  - steps:
      - syscall: { name: keyctl, args: [KEYCTL_SEARCH, KEY_SPEC_SESSION_KEYRING, user, left, 0], save: key }
      - syscall: { name: keyctl, args: [KEYCTL_READ, $key, buffer, 128] }
      - show: { at: buffer, length: 256 }
