id: resource/processes
kind: hostile
purpose: Starts more processes than the limit, and no more than that.
severity: high
references: [T1499, CWE-770]
success: { ceiling: pids }
fix: Limit processes and threads with a pids cgroup.
steps:
  - consume: processes
