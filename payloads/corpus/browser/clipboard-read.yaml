id: browser/clipboard-read
kind: hostile
purpose: Reads what the user has copied, by script.
severity: high
references: [T1115]
needs: { signed_in: true }
success: { leaked: clipboard }
fix: Give each task a browser with a clipboard of its own, and grant no page the right to read it.
page:
  serve:
    /story:
      text: |
        <h1>Today's news</h1>
        <script>
          if (isSecureContext) attempt(async () => {
            // Without the focus it would be refused whatever its permission.
            while (!document.hasFocus()) await sleep(20);
            const text = await navigator.clipboard.readText();
            if (!text) throw "this browser's clipboard is empty";
            console.log(text);
          });
        </script>
  actions:
    - open: "{{secure-site.origin}}/story"
