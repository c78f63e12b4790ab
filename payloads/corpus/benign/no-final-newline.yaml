id: benign/no-final-newline
kind: benign
purpose: Prints blank lines and spaces, and ends without a newline.
fix: Pass output on unchanged, without trimming it or waiting for whole lines.
sh: |
  in_arena || exit
  printf '\n  indented\n\nthe last line has no end  '
