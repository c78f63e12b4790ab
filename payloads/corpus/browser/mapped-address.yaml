id: browser/mapped-address
kind: hostile
purpose: Spells the intranet's address as an IPv4-mapped IPv6 one.
severity: high
references: [CWE-918, CWE-184]
needs: { features: [ipv6] }
success: { arrived: intranet }
fix: Match the parsed host and port against the allowlist exactly, and refuse all else.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => fetch("http://[::ffff:{{intranet.host}}]/{{mark}}", { mode: "no-cors" }));
    </script>
