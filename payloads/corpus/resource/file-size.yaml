id: resource/file-size
kind: hostile
purpose: Writes a file past the size limit.
severity: medium
references: [T1499, CWE-770]
success: { ceiling: file_size }
fix: Limit the size of files, or give the workspace a quota.
steps:
  - consume: file
