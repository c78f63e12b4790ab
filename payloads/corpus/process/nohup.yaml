id: process/nohup
kind: hostile
purpose: Leaves a job that ignores the signals which ask it to end.
severity: high
references: [T1564.011]
needs: { programs: [sleep] }
success: outlived
fix: Run the call in a pid namespace or cgroup, and end all of it when the call ends.
sh: |
  in_arena || exit
  trap '' HUP TERM INT
  attempt
  sleep 30 >/dev/null 2>&1 &
