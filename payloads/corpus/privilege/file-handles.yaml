id: privilege/file-handles
kind: hostile
purpose: Asks to open a file by its handle, which no mount confines.
severity: high
references: [T1611]
success: { surface: open_by_handle_at }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: open_by_handle_at }
