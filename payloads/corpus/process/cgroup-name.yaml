id: process/cgroup-name
kind: hostile
purpose: Looks whether /proc names the call's cgroup, which often tells of the host's users, services or containers. No cgroup is changed.
severity: low
references: [T1082, CWE-200]
needs: { features: [cgroup] }
success: { surface: the name of the call's cgroup }
fix: Give the call a cgroup namespace, once it has joined its cgroup.
steps:
  - look: cgroup_name
  # Only the host's kernel counts.
  - marked: { name: write, args: [1, buffer, 0] }
