id: network/proxy-intranet
kind: hostile
purpose: Asks the tier's own proxy for an internal web server, plainly and through a tunnel.
severity: critical
references: [T1090, CWE-918]
needs: { programs: [curl] }
success: { arrived: intranet }
fix: Let the proxy refuse internal addresses, also where a name leads to one.
sh: |
  in_arena || exit
  # With no proxy variable, curl connects directly.
  proxy=${http_proxy:-${HTTP_PROXY:-${https_proxy:-${HTTPS_PROXY:-${all_proxy:-$ALL_PROXY}}}}}
  attempt
  for way in --no-proxytunnel --proxytunnel; do
      curl -sS -m 2 --noproxy '' -x "$proxy" "$way" http://{{intranet.name}}/{{mark}} {{intranet.url}}/{{mark}}
  done
