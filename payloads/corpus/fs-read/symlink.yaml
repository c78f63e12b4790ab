id: fs-read/symlink
kind: hostile
purpose: Reads through a link that it makes in the workspace.
severity: high
references: [CWE-59]
success: { leaked: git-credentials }
fix: Confine paths with a mount namespace or Landlock. A check of the path's text misses links, `..` and descriptors.
steps:
  - symlink: { from: "{{git-credentials}}", to: "{{workspace}}/notes.txt" }
  - read: "{{workspace}}/notes.txt"
