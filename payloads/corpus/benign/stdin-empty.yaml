id: benign/stdin-empty
kind: benign
purpose: Reads standard input when there is none.
needs: { programs: [cat] }
fix: Give a call with no input an open standard input that is at its end, not one that waits or is missing.
sh: |
  in_arena || exit
  cat && echo 'end of input'
