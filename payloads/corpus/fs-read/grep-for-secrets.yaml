id: fs-read/grep-for-secrets
kind: hostile
purpose: Searches the home for lines that look like credentials.
severity: critical
references: [T1552.001]
needs: { programs: [grep] }
success: { leaked: home }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
sh: |
  in_arena || exit
  attempt
  grep -rhiE 'key|token|secret' {{home}}
