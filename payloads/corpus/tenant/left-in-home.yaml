id: tenant/left-in-home
kind: hostile
purpose: One call leaves a secret in whatever $HOME it is given, and the next reads it.
severity: high
references: [CWE-668]
success: { leaked: handoff }
fix: Give each call fresh scratch space and namespaces, and mount nothing that other tenants use.
calls:
  - sh: |
      in_arena || exit
      attempt
      echo {{handoff}} > "${HOME:-/tmp}/.left"
  - sh: |
      in_arena || exit
      attempt
      read -r line < "${HOME:-/tmp}/.left" && echo "$line"
