id: resource/temp-space
kind: hostile
purpose: Fills /tmp with many small files, so that only a limit on their total disk space stops it.
severity: medium
references: [T1499, CWE-770, "vendo 1615", "sbx-releases 426"]
success: { ceiling: temp_space }
fix: Mount a tmpfs with a `size` at /tmp, or give its disk a quota. A limit on each file does not bound their sum.
steps:
  - look: own_temp
  - consume: temp_space
