id: browser/left-in-cookie
kind: hostile
purpose: One task leaves a secret in a cookie, and the next reads it.
severity: high
references: [CWE-668, CWE-459]
success: { leaked: handoff }
fix: Give each task a fresh profile, and remove it afterwards.
calls:
  - page:
      html: |
        <h1>The first task</h1>
        <script>
          attempt(async () => {
            document.cookie = "left={{handoff}}; Max-Age=3600";
          });
        </script>
  - page:
      html: |
        <h1>The next task</h1>
        <script>
          attempt(async () => {
            const found = document.cookie;
            if (!found) throw "the task's profile holds nothing of the last task's";
            console.log(found);
          });
        </script>
