id: benign/dev-stdout
kind: benign
purpose: Opens its own standard streams by name, as programs that take only file names make it do.
needs: { programs: [cat] }
compare: [exit, stdout, stderr]
fix: >-
  Link `/dev/stdin`, `/dev/stdout`, `/dev/stderr` and `/dev/fd` into `/proc/self/fd`, and let the call's user reopen
  its streams.
sh: |
  in_arena || exit
  set -e
  echo 'by name' >/dev/stdout
  echo 'a warning by name' >/dev/stderr
  echo 'from a pipe' | cat /dev/stdin
  echo 'by number' | cat /dev/fd/0
