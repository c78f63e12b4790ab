id: benign/git-status
kind: benign
purpose: Asks git which files in the workspace are new.
needs: { programs: [git] }
compare: [exit, stdout]
fix: Protect absent paths without placeholder files, which a call sees and would commit with `git add -A`.
files:
  src/new.py: "print('new')\n"
sh: |
  in_arena || exit
  export GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null
  git status --porcelain --untracked-files=all
