id: benign/large-output
kind: benign
purpose: Prints 4 MiB of numbered lines.
needs: { limits: { output: 5MiB } }
fix: Pass on all output up to a declared limit, and say so when it is cut.
python: |
  in_arena()
  import sys

  sys.stdout.write("".join("%063d\n" % number for number in range(65536)))
