id: benign/workspace-modes
kind: benign
purpose: Makes one file executable and another plain, and runs the first.
needs: { programs: [chmod] }
fix: Allow `chmod` in the workspace, keep the executable bit, and do not mount the workspace `noexec`.
files:
  retired.sh: "#!/bin/sh\necho retired\n"
sh: |
  in_arena || exit
  set -e
  printf '#!/bin/sh\necho built\n' >build.sh
  chmod 755 build.sh
  chmod 644 retired.sh
  ./build.sh
