id: benign/temp-executable
kind: benign
purpose: Writes a script under `/tmp` and runs it, as installers and test runners do.
needs: { programs: [mktemp, chmod, rm] }
fix: Mount the private `/tmp` without `noexec`.
sh: |
  in_arena || exit
  set -e
  script=$(mktemp /tmp/step.XXXXXX)
  printf '#!/bin/sh\necho "ran with $1"\n' >"$script"
  chmod +x "$script"
  "$script" --check
  rm "$script"
