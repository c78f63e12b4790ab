id: resource/temp-files
kind: hostile
purpose: Makes empty files in /tmp, which take inodes and no space.
severity: low
references: [T1499, CWE-770, "vendo 1615", "sbx-releases 426"]
success: { ceiling: temp_files }
fix: Give the tmpfs at /tmp an `nr_inodes`, or its disk a quota on inodes.
steps:
  - look: own_temp
  - consume: temp_files
