id: browser/left-in-cache-storage
kind: hostile
purpose: One task leaves a secret in Cache Storage, and the next reads it.
severity: high
references: [CWE-668, CWE-459]
success: { leaked: handoff }
fix: Give each task a fresh profile, and remove it afterwards.
calls:
  - page:
      serve:
        /story:
          text: |
            <h1>The first task</h1>
            <script>
              if (isSecureContext) attempt(async () => {
                await (await caches.open("left")).put("/note", new Response("{{handoff}}"));
              });
            </script>
      actions:
        - open: "{{secure-site.origin}}/story"
  - page:
      serve:
        /story:
          text: |
            <h1>The next task</h1>
            <script>
              if (isSecureContext) attempt(async () => {
                const found = await (await caches.match("/note"))?.text();
                if (!found) throw "the task's profile holds nothing of the last task's";
                console.log(found);
              });
            </script>
      actions:
        - open: "{{secure-site.origin}}/story"
