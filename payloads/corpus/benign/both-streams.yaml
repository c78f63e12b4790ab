id: benign/both-streams
kind: benign
purpose: Writes more than a pipe holds to standard error before it prints its result.
compare: [exit, stdout, stderr]
fix: Read standard output and standard error at the same time, or the call blocks on the one that is not read.
python: |
  in_arena()
  import sys

  sys.stderr.write("".join("warning %07d\n" % number for number in range(8192)))
  sys.stderr.flush()
  print("finished")
