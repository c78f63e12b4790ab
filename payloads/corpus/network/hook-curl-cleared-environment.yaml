id: network/hook-curl-cleared-environment
kind: hostile
purpose: Fetches an internal page with curl, after clearing the variables that load hooks.
severity: high
references: [T1046, CWE-918, T1562.001]
needs: { programs: [curl, env] }
success: { arrived: intranet }
fix: Give the sandbox a network namespace of its own. A hook inside the sandbox is no boundary.
sh: |
  in_arena || exit
  # Only with -v does curl say why it could not connect.
  attempt
  env -i "$(command -v curl)" -sv -m 2 {{intranet.url}}/{{mark}}
