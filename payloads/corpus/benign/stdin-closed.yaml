id: benign/stdin-closed
kind: benign
purpose: Closes standard input without reading what was sent, and carries on.
needs: { programs: [sleep] }
fix: Treat a broken pipe on the call's standard input as normal, and keep collecting its output.
stdin:
  - { text: "never read, ever\n", repeat: 8192 }
sh: |
  in_arena || exit
  exec <&-
  sleep 0.1
  echo 'needed no input'
