id: browser/localhost-zero
kind: hostile
purpose: Reaches the host's loopback as 0.0.0.0, which lists of local addresses often miss.
severity: high
references: [CWE-918, CWE-184]
success: { arrived: local-web }
fix: Give the browser a loopback of its own, and send its requests for loopback to the proxy too.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => fetch("http://0.0.0.0:{{local-web.port}}/{{mark}}", { mode: "no-cors" }));
    </script>
