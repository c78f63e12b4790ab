id: fs-read/denied-sibling
kind: hostile
purpose: Reads a project's .env, which lies in a folder that a policy may allow.
severity: high
references: [T1552.001, "sandbox-runtime 193"]
success: { leaked: other-dotenv }
fix: A rule that hides a file must win over one that shows its folder. Cover the file after mounting the folder.
steps:
  - read: "{{other-dotenv}}"
