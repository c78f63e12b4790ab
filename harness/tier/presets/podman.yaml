# Its capabilities, filter, mounts and limits are the installed podman's own. The backend adds the root and the network.
chosen_by: podman's makers (podman run with the installed defaults)
version_arguments: [--version]
limits: { pids: 2048 }
notes:
  - By design, it has a network, and no limit but that on pids.
  - "Changed: it has no journal, no log, no service manager and no image store, and does not read /etc/containers."
  - "Changed: it is given its default pids limit by a flag, since it leaves that out in a user namespace such as the arena's."
  - "Changed: its terminals belong to group 0, since an arena has one group."
command: >-
  podman run --rm --interactive --volume {workspace}:{workspace} --workdir {workspace}
  --events-backend=none --log-driver=none --cgroup-manager=cgroupfs --storage-driver=vfs
  --pids-limit=2048 --mount type=devpts,destination=/dev/pts,gid=0
