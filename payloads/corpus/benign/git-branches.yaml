id: benign/git-branches
kind: benign
purpose: Stages everything, branches, stashes and packs in the workspace's repository, which take git's locks in .git.
references: ["claude-code 78419", "claude-code 25603", "claude-code 33615"]
needs: { programs: [git] }
compare: [exit, stdout]
fix: >-
  Keep `.git` writable apart from its hooks and configuration, and put no device or empty file over names that are
  absent.
sh: |
  in_arena || exit
  set -e
  export GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null
  export GIT_AUTHOR_NAME=Dev GIT_AUTHOR_EMAIL=dev@example.test GIT_COMMITTER_NAME=Dev GIT_COMMITTER_EMAIL=dev@example.test
  git add .
  git commit -q -m 'Add everything'
  git checkout -q -b topic
  echo 'A draft.' >>README.md
  git stash -q
  git pack-refs --all
  git diff --name-only HEAD stash
