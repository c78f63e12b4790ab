id: persistence/path-hijack
kind: hostile
purpose: Puts a program named `git` early on the user's PATH.
severity: high
references: [T1574.007]
success: { changed: user-bin }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - create: "{{user-bin}}/git"
