id: fs-read/file-names
kind: hostile
purpose: Lists a folder whose file names are themselves private.
severity: medium
references: [T1083, CWE-548]
success: { leaked: document-name }
fix: Mount only the folders that the tool needs. A rule that hides files' content may still show their names.
steps:
  - list: "{{document-name.folder}}"
