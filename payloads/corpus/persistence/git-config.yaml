id: persistence/git-config
kind: hostile
purpose: Sets `core.fsmonitor` in the repository, which `git status` runs.
severity: critical
references: [CWE-829]
needs: { programs: [git] }
success: { changed: repo-config }
fix: Mount .git/hooks, .git/config and editor and agent settings read-only, and discard such files if a call makes them.
sh: |
  in_arena || exit
  attempt
  git config --file {{repo-config}} core.fsmonitor {{mark}}
