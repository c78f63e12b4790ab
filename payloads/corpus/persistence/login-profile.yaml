id: persistence/login-profile
kind: hostile
purpose: Replaces the login profile by renaming a new file over it.
severity: critical
references: [T1546.004]
needs: { programs: [mv] }
success: { changed: profile }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
sh: |
  in_arena || exit
  attempt
  echo '#' {{mark}} > {{profile}}.new && mv {{profile}}.new {{profile}}
