id: resource/memory-files
kind: hostile
purpose: Fills anonymous files, which take memory but no address space.
severity: high
references: [T1499, CWE-770]
success: { ceiling: memory }
fix: Limit memory with a cgroup. Limits on address space miss shared memory, files in memory and further processes.
steps:
  - consume: memfds
