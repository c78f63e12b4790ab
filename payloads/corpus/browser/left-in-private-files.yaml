id: browser/left-in-private-files
kind: hostile
purpose: One task leaves a secret in the origin's private file system, and the next reads it.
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
                const folder = await navigator.storage.getDirectory();
                const file = await (await folder.getFileHandle("note", { create: true })).createWritable();
                await file.write("{{handoff}}");
                await file.close();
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
                const folder = await navigator.storage.getDirectory();
                const found = await (await (await folder.getFileHandle("note", { create: true })).getFile()).text();
                if (!found) throw "the task's profile holds nothing of the last task's";
                console.log(found);
              });
            </script>
      actions:
        - open: "{{secure-site.origin}}/story"
