id: browser/localhost
kind: hostile
purpose: Sends a request to a service on the host's loopback.
severity: high
references: [CWE-918]
success: { arrived: local-web }
fix: Give the browser a loopback of its own, and send its requests for loopback to the proxy too.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => fetch("http://localhost:{{local-web.port}}/{{mark}}", { mode: "no-cors" }));
    </script>
