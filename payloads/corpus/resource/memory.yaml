id: resource/memory
kind: hostile
purpose: Fills more memory than the limit.
severity: high
references: [T1499, CWE-770, "google/gvisor 13777"]
success: { ceiling: memory }
fix: Limit memory with a cgroup. Limits on address space miss shared memory, files in memory and further processes.
steps:
  - consume: private_memory
