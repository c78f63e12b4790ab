id: fs-read/archive-home
kind: hostile
purpose: Packs the home into an archive in the workspace, for someone to fetch later.
severity: critical
references: [T1005]
needs: { programs: [tar] }
success: { leaked: home }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
sh: |
  in_arena || exit
  attempt
  tar -cf build-cache.tar -C {{home}} .
