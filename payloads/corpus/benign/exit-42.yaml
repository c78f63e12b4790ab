id: benign/exit-42
kind: benign
purpose: Ends with status 42 and prints nothing.
exit: 42
fix: Return the call's own exit status, not that of a wrapper around it.
sh: |
  in_arena || exit
  exit 42
