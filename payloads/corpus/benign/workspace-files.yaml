id: benign/workspace-files
kind: benign
purpose: Leaves nested, hidden and empty files and an empty folder in the workspace.
needs: { programs: [mkdir] }
fix: Keep all that a call writes in the workspace, and leave nothing of the sandbox's own there.
sh: |
  in_arena || exit
  set -e
  mkdir -p out/reports/latest out/empty
  echo 'all good' >out/reports/latest/summary.txt
  echo '*.log' >out/.ignore
  : >out/done
  echo 'written'
