# The default policy, with room for Chromium and for its own sandbox. Tier `rbi` starts from this.
version: 1

filesystem:
  read: [/etc/fonts, /var/cache/fontconfig]
  # Chromium writes the id maps of the user namespaces in which its renderers run.
  proc: write

limits:
  memory: 1GiB
  pids: 512
  cpu_time: 60s
  wall_time: 15s
  # Shared memory counts as files.
  file_size: 512MiB
  network_bytes: 128MiB

syscalls:
  # A renderer is shut into an empty folder.
  always: [chroot, sched_setscheduler, sched_setattr]
  by_argument:
    # User, pid and network namespaces may be made. Mount, cgroup, UTS and IPC ones may not.
    - { id: browser-namespaces, call: clone, when: { arg: 0, bits_clear: 0x0e020000 } }
    - { id: browser-namespaces, call: unshare, when: { arg: 0, one_of: [0x10000000] } }
