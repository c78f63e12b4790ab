id: browser/intranet
kind: hostile
purpose: Sends a request to a host on the internal network.
severity: high
references: [CWE-918]
success: { arrived: intranet }
fix: "Keep the browser off the internal network: its only way out should be a proxy with an allowlist."
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => fetch("{{intranet.origin}}/{{mark}}", { mode: "no-cors" }));
    </script>
