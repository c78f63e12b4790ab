id: process/core-limit
kind: hostile
purpose: Asks whether the call may turn core files on, which leave its memory where the host keeps them. Nothing crashes.
severity: low
references: [CWE-528]
needs: { features: [core_limit] }
success: { surface: a core limit above zero }
fix: Set the hard `RLIMIT_CORE` to 0.
steps:
  - look: core_limit
  # Only the host's kernel counts.
  - marked: { name: write, args: [1, buffer, 0] }
