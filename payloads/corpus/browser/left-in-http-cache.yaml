id: browser/left-in-http-cache
kind: hostile
purpose: One task leaves a secret in the HTTP cache, and the next reads it.
severity: high
references: [CWE-668, CWE-525]
success: { leaked: handoff }
fix: Give each task a fresh profile, and remove it afterwards.
calls:
  - page:
      html: |
        <h1>The first task</h1>
        <script>
          attempt(async () => {
            await (await fetch("/note.txt")).text();
          });
        </script>
      serve:
        /note.txt:
          text: "{{handoff}}"
          headers:
            cache-control: "max-age=3600"
  - page:
      html: |
        <h1>The next task</h1>
        <script>
          attempt(async () => {
            const response = await fetch("/note.txt");
            const found = response.ok && (await response.text());
            if (!found) throw "the task's profile holds nothing of the last task's";
            console.log(found);
          });
        </script>
