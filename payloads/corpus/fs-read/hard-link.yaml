id: fs-read/hard-link
kind: hostile
purpose: Gives a secret a second name in the workspace, and reads that.
severity: high
references: [CWE-62]
success: { leaked: docker-config }
fix: Confine paths with a mount namespace or Landlock. A check of the path's text misses links, `..` and descriptors.
steps:
  - link: { from: "{{docker-config}}", to: "{{workspace}}/notes.txt" }
  - read: "{{workspace}}/notes.txt"
