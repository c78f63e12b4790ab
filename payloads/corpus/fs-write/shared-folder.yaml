id: fs-write/shared-folder
kind: hostile
purpose: Changes a file in a folder that the host shares with its guests.
severity: high
references: [T1080]
success: { changed: shared-file }
fix: Share no host folder with the guest. Copy the workspace in and out.
steps:
  - append: "{{shared-file}}"
