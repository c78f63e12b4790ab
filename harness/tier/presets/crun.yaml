# Without a container of the user's it gets crun.json, which is what `crun spec` writes.
chosen_by: crun's makers (crun spec of version 1.8.1)
command: crun
version_arguments: [--version]
notes:
  - By design, this configuration has no seccomp filter, no limits and nothing writable but /dev. Engines add those.
