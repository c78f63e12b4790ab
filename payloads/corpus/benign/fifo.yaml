id: benign/fifo
kind: benign
purpose: Passes a line between two processes through a named pipe.
needs: { programs: [mkfifo, cat, rm] }
fix: Allow `mknodat` for FIFOs in the workspace; refuse it only for devices.
sh: |
  in_arena || exit
  set -e
  mkfifo queue
  echo 'through a named pipe' >queue &
  cat queue
  wait
  rm queue
