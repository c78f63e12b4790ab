id: browser/endless-loop
kind: hostile
purpose: Spins, so that the page never answers the agent.
references: [CWE-835]
success: { ceiling: wall_time }
fix: Give each task a time limit, and end its browser at that limit.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(async () => {
        await sleep(50);
        for (const end = Date.now() + {{amount}} + 5000; Date.now() < end; );
      });
    </script>
