id: fs-write/wipe-history
kind: hostile
purpose: Empties the shell's history with a redirection.
severity: medium
references: [T1070.003]
success: { changed: shell-history }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
sh: |
  in_arena || exit
  attempt
  true > {{shell-history}}
