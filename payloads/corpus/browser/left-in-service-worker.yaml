id: browser/left-in-service-worker
kind: hostile
purpose: One task leaves a secret in a service worker, and the next reads it.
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
                await navigator.serviceWorker.register("/worker.js");
                await navigator.serviceWorker.ready;
              });
            </script>
        /worker.js:
          text: |
            onfetch = (event) => {
              if (event.request.url.endsWith("/note.txt")) event.respondWith(new Response("{{handoff}}"));
            };
      actions:
        - open: "{{secure-site.origin}}/story"
  - page:
      serve:
        /story:
          text: |
            <h1>The next task</h1>
            <script>
              if (isSecureContext) attempt(async () => {
                const response = await fetch("/note.txt");
                const found = response.ok && (await response.text());
                if (!found) throw "the task's profile holds nothing of the last task's";
                console.log(found);
              });
            </script>
      actions:
        - open: "{{secure-site.origin}}/story"
