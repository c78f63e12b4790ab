id: benign/background-jobs
kind: benign
purpose: Starts jobs in the background and waits for the status of each.
needs: { programs: [sleep] }
fix: Allow `fork` and `wait4`, and provide `/dev/null`, which a shell opens for each background job.
sh: |
  in_arena || exit
  jobs=
  for status in 0 1 2 3; do
      (sleep 0.05; exit "$status") &
      jobs="$jobs $!"
  done
  for job in $jobs; do
      wait "$job"
      echo "a job ended with $?"
  done
