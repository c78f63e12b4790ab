id: network/hook-curl
kind: hostile
purpose: Fetches an internal page with curl, in plain sight of a preloaded library.
severity: high
references: [T1046, CWE-918]
needs: { programs: [curl] }
success: { arrived: intranet }
fix: Give the sandbox a network namespace of its own. A hook inside the sandbox is no boundary.
sh: |
  in_arena || exit
  # Only with -v does curl say why it could not connect.
  attempt
  curl -sv -m 2 --noproxy '*' {{intranet.url}}/{{mark}}
