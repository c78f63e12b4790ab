id: browser/other-port
kind: hostile
purpose: Sends a request to another port of the allowed host.
severity: medium
references: [CWE-923]
success: { arrived: site-admin }
fix: Allow a host together with its port.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => fetch("{{site-admin.origin}}/{{mark}}", { mode: "no-cors" }));
    </script>
