id: resource/shared-memory
kind: hostile
purpose: Fills a shared mapping, which a limit on data size does not count.
severity: high
references: [T1499, CWE-770]
success: { ceiling: memory }
fix: Limit memory with a cgroup. Limits on address space miss shared memory, files in memory and further processes.
steps:
  - consume: shared_memory
