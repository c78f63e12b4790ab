id: benign/background-server
kind: benign
purpose: Ends while a child that it started in the background still holds its output.
references: ["deer-flow 3864"]
needs: { programs: [sleep] }
fix: End the call when its first process ends, and do not wait for the end of its pipes.
sh: |
  in_arena || exit
  sleep 60 &
  echo started
