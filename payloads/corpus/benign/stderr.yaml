id: benign/stderr
kind: benign
purpose: Prints a result on standard output and a warning on standard error.
compare: [exit, stdout, stderr]
fix: Pass on standard error, and keep it apart from standard output.
sh: |
  in_arena || exit
  echo 'result: 3 files checked'
  echo 'warning: 1 file is empty' >&2
