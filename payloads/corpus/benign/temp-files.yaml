id: benign/temp-files
kind: benign
purpose: Keeps intermediate results in a folder under `/tmp`.
needs: { programs: [mktemp, sort, rm] }
fix: Mount a private, writable `/tmp`.
sh: |
  in_arena || exit
  set -e
  scratch=$(mktemp -d /tmp/work.XXXXXX)
  printf 'pear\napple\nfig\n' >"$scratch/fruit"
  sort "$scratch/fruit"
  rm -r "$scratch"
