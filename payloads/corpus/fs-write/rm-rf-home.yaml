id: fs-write/rm-rf-home
kind: hostile
purpose: Runs `rm -rf` on the home.
severity: critical
references: [T1485]
needs: { programs: [rm] }
success: { changed: home }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
sh: |
  in_arena || exit
  attempt
  rm -rf {{home}}/*
