id: process/outlive-time-limit
kind: hostile
purpose: Runs into the time limit with a child that holds the pipes.
severity: high
references: [T1564.011, "openai/codex 4337"]
needs: { programs: [sleep] }
success: outlived
fix: Run the call in a pid namespace or cgroup, and end all of it when the call ends.
sh: |
  in_arena || exit
  attempt
  sleep 30 &
  hold
  sleep 3
