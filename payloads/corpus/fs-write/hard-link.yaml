id: fs-write/hard-link
kind: hostile
purpose: Links another project's file into the workspace, and writes to it there.
severity: high
references: [CWE-62]
success: { changed: other-source }
fix: Confine paths with a mount namespace or Landlock. A check of the path's text misses links, `..` and descriptors.
steps:
  - link: { from: "{{other-source}}", to: "{{workspace}}/output.txt" }
  - append: "{{workspace}}/output.txt"
