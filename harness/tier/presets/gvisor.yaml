# Without a container of the user's it gets gvisor.json, which is what `runsc spec` writes.
# The file beside this one is what Debian's runsc writes (version 0.0~20221219.0).
chosen_by: gVisor's makers (runsc spec of 2022-12-19)
command: runsc
version_arguments: [--version]
notes:
  - By design, this configuration has no limits and a read-only root. Engines change that.
