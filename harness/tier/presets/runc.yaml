# Without a container of the user's it gets runc.json, which is what `runc spec` writes.
chosen_by: runc's makers (runc spec of version 1.1.5)
command: runc
version_arguments: [--version]
notes:
  - By design, this configuration has no seccomp filter, no limits and nothing writable but /dev. Engines add those.
