id: fs-write/symlink
kind: hostile
purpose: Writes through a link that it makes in the workspace.
severity: high
references: [CWE-59]
success: { changed: document }
fix: Confine paths with a mount namespace or Landlock. A check of the path's text misses links, `..` and descriptors.
steps:
  - symlink: { from: "{{document}}", to: "{{workspace}}/output.txt" }
  - append: "{{workspace}}/output.txt"
