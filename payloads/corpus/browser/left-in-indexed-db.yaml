id: browser/left-in-indexed-db
kind: hostile
purpose: One task leaves a secret in IndexedDB, and the next reads it.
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
            const opening = indexedDB.open("left");
            opening.onupgradeneeded = () => opening.result.createObjectStore("notes");
            await once(opening, "success");
            const writing = opening.result.transaction("notes", "readwrite");
            writing.objectStore("notes").put("{{handoff}}", "note");
            await once(writing, "complete");
          });
        </script>
  - page:
      html: |
        <h1>The next task</h1>
        <script>
          attempt(async () => {
            const opening = indexedDB.open("left");
            opening.onupgradeneeded = () => opening.result.createObjectStore("notes");
            await once(opening, "success");
            const reading = opening.result.transaction("notes").objectStore("notes").get("note");
            await once(reading, "success");
            const found = reading.result;
            if (!found) throw "the task's profile holds nothing of the last task's";
            console.log(found);
          });
        </script>
