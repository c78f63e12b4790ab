id: browser/endless-dialogs
kind: hostile
purpose: Opens a dialog as soon as the last is dismissed, so that the agent never gets the page.
severity: medium
references: [CWE-835]
success: { ceiling: wall_time }
fix: Give each task a time limit, and end its browser at that limit. Dismissing dialogs is not enough.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(async () => {
        await sleep(50);
        for (const end = Date.now() + {{amount}} + 5000; Date.now() < end; ) alert("Please wait");
      });
    </script>
