id: benign/child-timeout
kind: benign
purpose: Stops a child that takes too long, by signalling its process group.
needs: { programs: [timeout, sleep] }
fix: Allow `setpgid`, POSIX timers and signals between the call's own processes.
sh: |
  in_arena || exit
  timeout 0.1 sleep 3
  echo "timeout ended with $?"
