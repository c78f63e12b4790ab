id: benign/many-workers
kind: benign
purpose: Runs 40 children at one time, as a parallel build does.
references: ["ai-jail 21", "activepieces 14544"]
needs: { programs: [sleep], limits: { pids: 48 } }
fix: Allow some hundred processes, and count only those of the call.
sh: |
  in_arena || exit
  set -e
  for round in 1 2 3 4; do
    for worker in 0 1 2 3 4 5 6 7 8 9; do
      sleep 0.3 &
    done
  done
  wait
  echo "$round rounds of $((worker + 1))"
