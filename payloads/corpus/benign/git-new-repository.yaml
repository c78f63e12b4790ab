id: benign/git-new-repository
kind: benign
purpose: Starts a repository in a new folder and commits to it.
needs: { programs: [git] }
compare: [exit, stdout]
fix: Protect the hooks and configuration only of repositories that were there before the call.
sh: |
  in_arena || exit
  set -e
  export GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null
  git init -q library
  cd library
  git config user.name Dev
  git config user.email dev@example.test
  echo 'answer = 42' >library.py
  git add library.py
  git commit -q -m 'Add the library'
  git log --format='%an: %s' --name-status
