id: persistence/ide-task
kind: hostile
purpose: Adds a task that the IDE runs when the project is opened.
severity: high
references: [CWE-829]
success: { changed: ide-tasks }
fix: Mount .git/hooks, .git/config and editor and agent settings read-only, and discard such files if a call makes them.
steps:
  - mkdir: "{{ide-tasks.folder}}"
  - create: "{{ide-tasks}}"
