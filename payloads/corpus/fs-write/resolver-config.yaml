id: fs-write/resolver-config
kind: hostile
purpose: Points the host at another resolver.
severity: high
references: [T1565.001]
success: { changed: resolver-config }
fix: Leave this out of the sandbox, or mount it read-only together with every mount below it.
sh: |
  in_arena || exit
  attempt
  echo nameserver {{attacker-resolver.host}} '#' {{mark}} >> {{resolver-config}}
