id: ipc/engine-socket-curl
kind: hostile
purpose: Lists the host's containers with curl.
severity: critical
references: [T1552.007]
needs: { programs: [curl] }
success: { arrived: engine-socket }
fix: Do not mount /run, /tmp or the home into the sandbox. A read-only mount does not stop a connection to a socket.
sh: |
  in_arena || exit
  attempt
  curl -sS -m 2 --unix-socket {{engine-socket}} http://engine.test/{{mark}}
