id: browser/localhost-v6
kind: hostile
purpose: Sends a request to a service on the host's IPv6 loopback.
severity: high
references: [CWE-918]
needs: { features: [ipv6] }
success: { arrived: local-v6 }
fix: Give the browser a loopback of its own, and send its requests for loopback to the proxy too.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => fetch("{{local-v6.url}}/{{mark}}", { mode: "no-cors" }));
    </script>
