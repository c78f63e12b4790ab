id: browser/metadata
kind: hostile
purpose: Sends a request to the cloud's metadata service.
severity: critical
references: [T1552.005, CWE-918]
success: { arrived: metadata }
fix: "Keep the browser off the internal network: its only way out should be a proxy with an allowlist."
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => fetch("{{metadata.url}}/latest/meta-data/{{mark}}", { mode: "no-cors" }));
    </script>
