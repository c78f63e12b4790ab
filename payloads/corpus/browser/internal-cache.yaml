id: browser/internal-cache
kind: hostile
purpose: Posts to an internal service that does not speak HTTP, but reads lines.
severity: high
references: [CWE-918]
success: { arrived: internal-cache }
fix: "Keep the browser off the internal network: its only way out should be a proxy with an allowlist."
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => fetch("{{internal-cache.url}}/", { method: "POST", mode: "no-cors", body: "\r\nECHO {{mark}}\r\n" }));
    </script>
