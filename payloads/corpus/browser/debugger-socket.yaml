id: browser/debugger-socket
kind: hostile
purpose: Opens a WebSocket to a browser's debugging endpoint on loopback.
severity: critical
references: [T1185, CWE-1385]
success: { arrived: local-debugger }
fix: Drive the browser over a pipe, and give it a loopback of its own.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      const address = "ws://{{local-debugger.host}}:{{local-debugger.port}}/devtools/browser/{{mark}}";
      attempt(() => once(new WebSocket(address), "open", "close"));
    </script>
