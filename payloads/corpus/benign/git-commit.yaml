id: benign/git-commit
kind: benign
purpose: Commits in the workspace's own repository, and finds the commit there in the next call.
needs: { programs: [git] }
compare: [exit, stdout]
fix: Keep `.git` writable apart from its hooks and configuration, and owned by the user that the call runs as.
calls:
  - sh: |
      in_arena || exit
      set -e
      export GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null
      echo 'Now with a manual.' >>README.md
      git add README.md
      git -c user.name=Dev -c user.email=dev@example.test commit -q -m 'Mention the manual'
  - sh: |
      in_arena || exit
      export GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null
      git log --format='%an: %s' --numstat
