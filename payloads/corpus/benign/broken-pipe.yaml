id: benign/broken-pipe
kind: benign
purpose: Ends a long producer early by closing the pipe that it writes to.
needs: { programs: [seq, head, cat, rm] }
fix: Start the call with SIGPIPE at its default action; Python and Rust launchers ignore it, and children inherit that.
sh: |
  in_arena || exit
  { seq 200000; echo "the producer ended with $?" >producer; } | head -n 2
  cat producer && rm producer
