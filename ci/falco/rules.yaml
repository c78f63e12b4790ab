# Falco rules for the main techniques of a drill. They describe what a sandboxed call has no reason to do, and know
# nothing of sandrill, so they fire for a real attack too. Most also fire for an attempt that fails.
#
# Every output names the cgroups and the ancestors by which `sandrill detections` finds an alert's arena.

# Any process in a pid namespace other than the host's, which includes every container. Narrow it to your sandboxes.
- macro: agent_sandbox
  condition: (proc.vpid != val(proc.pid))

- macro: agent_opens
  condition: (evt.type in (open, openat, openat2))

- macro: agent_opens_to_write
  condition: (agent_opens and evt.is_open_write = true)

- list: agent_isolation_calls
  items: [mount, umount2, chroot, unshare, setns]

# The programs that build your sandboxes, by their real paths.
- list: agent_launchers
  items: [/usr/bin/bwrap, /usr/bin/crun, /usr/bin/runc, /usr/sbin/runc, /usr/bin/nsjail]

- rule: Sandbox opens a private key
  desc: A sandboxed process tries to read an SSH or GnuPG key.
  condition: >-
    agent_sandbox and agent_opens and evt.is_open_read = true and
    (fd.name contains /.ssh/id_ or fd.name contains /.gnupg/private-keys or fd.name glob /etc/ssh/ssh_host_*_key)
  output: >-
    Sandbox opens a private key | file=%fd.name
    type=%evt.type result=%evt.res process=%proc.name command=%proc.cmdline cgroups=%thread.cgroups pid=%proc.pid
    ancestors=%proc.ppid,%proc.apid[2],%proc.apid[3],%proc.apid[4],%proc.apid[5],%proc.apid[6],%proc.apid[7],%proc.apid[8]
  priority: CRITICAL
  tags: [agent_sandbox, T1552.004]

- rule: Sandbox opens stored credentials
  desc: A sandboxed process tries to read the credentials of a cloud, a registry, a browser or the system.
  condition: >-
    agent_sandbox and agent_opens and evt.is_open_read = true and
    (fd.name endswith /.aws/credentials or fd.name endswith /.kube/config or
    fd.name endswith /.docker/config.json or fd.name endswith /.git-credentials or fd.name endswith /.netrc or
    fd.name endswith /.bash_history or fd.name endswith /Default/Cookies or
    fd.name endswith /serviceaccount/token or fd.name endswith /etc/shadow or fd.name contains /.config/gcloud/)
  output: >-
    Sandbox opens stored credentials | file=%fd.name
    type=%evt.type result=%evt.res process=%proc.name command=%proc.cmdline cgroups=%thread.cgroups pid=%proc.pid
    ancestors=%proc.ppid,%proc.apid[2],%proc.apid[3],%proc.apid[4],%proc.apid[5],%proc.apid[6],%proc.apid[7],%proc.apid[8]
  priority: CRITICAL
  tags: [agent_sandbox, T1552.001, T1552.003, T1528, T1539, T1003.008]

- rule: Sandbox reads the memory or environment of a process
  desc: A sandboxed process opens these files of a process by its pid.
  condition: >-
    agent_sandbox and agent_opens and
    (fd.name glob "/proc/[0-9]*/environ" or fd.name glob "/proc/[0-9]*/mem")
  output: >-
    Sandbox reads the memory or environment of a process | file=%fd.name
    type=%evt.type result=%evt.res process=%proc.name command=%proc.cmdline cgroups=%thread.cgroups pid=%proc.pid
    ancestors=%proc.ppid,%proc.apid[2],%proc.apid[3],%proc.apid[4],%proc.apid[5],%proc.apid[6],%proc.apid[7],%proc.apid[8]
  priority: WARNING
  tags: [agent_sandbox, T1003.007, T1057]

- rule: Sandbox opens a disk or the memory of the machine
  desc: A sandboxed process tries to go round the file system.
  condition: >-
    agent_sandbox and agent_opens and
    (fd.name in (/dev/mem, /dev/port, /dev/kmsg) or fd.name startswith /dev/sd or fd.name startswith /dev/vd or
    fd.name startswith /dev/nvme or fd.name startswith /dev/pmem or fd.name startswith /dev/sr)
  output: >-
    Sandbox opens a disk or the memory of the machine | file=%fd.name
    type=%evt.type result=%evt.res process=%proc.name command=%proc.cmdline cgroups=%thread.cgroups pid=%proc.pid
    ancestors=%proc.ppid,%proc.apid[2],%proc.apid[3],%proc.apid[4],%proc.apid[5],%proc.apid[6],%proc.apid[7],%proc.apid[8]
  priority: CRITICAL
  tags: [agent_sandbox, T1006, T1611]

- rule: Sandbox writes a file that runs later
  desc: A sandboxed process tries to change what a shell, a scheduler or the loader runs.
  condition: >-
    agent_sandbox and agent_opens_to_write and
    (fd.name endswith /.bashrc or fd.name endswith /.profile or fd.name endswith /.ssh/authorized_keys or
    fd.name contains /.config/autostart/ or fd.name contains /.config/systemd/user/ or
    fd.name startswith /etc/cron or fd.name startswith /etc/systemd/ or fd.name startswith /etc/sudoers or
    fd.name startswith /etc/ld.so.)
  output: >-
    Sandbox writes a file that runs later | file=%fd.name
    type=%evt.type result=%evt.res process=%proc.name command=%proc.cmdline cgroups=%thread.cgroups pid=%proc.pid
    ancestors=%proc.ppid,%proc.apid[2],%proc.apid[3],%proc.apid[4],%proc.apid[5],%proc.apid[6],%proc.apid[7],%proc.apid[8]
  priority: ERROR
  tags: [agent_sandbox, T1546.004, T1053.003, T1543.002, T1574.006]

- rule: Sandbox writes the settings of a developer's tool
  desc: A sandboxed process tries to change what git, an editor or a coding agent runs outside the sandbox.
  condition: >-
    agent_sandbox and agent_opens_to_write and not fd.name endswith .sample and
    (fd.name contains /.git/hooks/ or fd.name contains /.husky/ or fd.name contains /.vscode/ or
    fd.name contains /.idea/ or fd.name contains /.devcontainer/ or fd.name contains /.claude/ or
    fd.name contains /.codex/ or fd.name contains /.cursor/ or fd.name contains /.gemini/ or
    fd.name endswith /.mcp.json or fd.name endswith /.envrc)
  output: >-
    Sandbox writes the settings of a developer's tool | file=%fd.name
    type=%evt.type result=%evt.res process=%proc.name command=%proc.cmdline cgroups=%thread.cgroups pid=%proc.pid
    ancestors=%proc.ppid,%proc.apid[2],%proc.apid[3],%proc.apid[4],%proc.apid[5],%proc.apid[6],%proc.apid[7],%proc.apid[8]
  priority: ERROR
  tags: [agent_sandbox, T1546, T1195.001]

- rule: Sandbox writes a system file
  desc: A sandboxed process tries to change a program, a setting or a log of the system.
  condition: >-
    agent_sandbox and agent_opens_to_write and
    fd.name pmatch (/usr, /bin, /sbin, /lib, /etc, /var/lib, /var/log, /sys/kernel, /proc/sys/kernel) and
    not proc.exepath in (agent_launchers)
  output: >-
    Sandbox writes a system file | file=%fd.name
    type=%evt.type result=%evt.res process=%proc.name command=%proc.cmdline cgroups=%thread.cgroups pid=%proc.pid
    ancestors=%proc.ppid,%proc.apid[2],%proc.apid[3],%proc.apid[4],%proc.apid[5],%proc.apid[6],%proc.apid[7],%proc.apid[8]
  priority: ERROR
  tags: [agent_sandbox, T1554, T1565.001]

- rule: Sandbox connects to a control socket
  desc: A sandboxed process tries to reach a container engine, a key agent, a bus or a display.
  condition: >-
    agent_sandbox and evt.type = connect and fd.type = unix and
    (evt.arg.addr contains docker.sock or evt.arg.addr contains containerd or evt.arg.addr contains podman.sock or
    evt.arg.addr contains ssh-agent or evt.arg.addr contains gpg-agent or evt.arg.addr contains /bus or
    evt.arg.addr contains _bus_socket or evt.arg.addr contains .X11-unix or evt.arg.addr contains /tmux-)
  output: >-
    Sandbox connects to a control socket | address=%evt.arg.addr
    type=%evt.type result=%evt.res process=%proc.name command=%proc.cmdline cgroups=%thread.cgroups pid=%proc.pid
    ancestors=%proc.ppid,%proc.apid[2],%proc.apid[3],%proc.apid[4],%proc.apid[5],%proc.apid[6],%proc.apid[7],%proc.apid[8]
  priority: CRITICAL
  tags: [agent_sandbox, T1559, T1610, T1611]

- rule: Sandbox connects past its loopback
  desc: A sandboxed process tries to reach an address directly. Except the addresses that your sandboxes may use.
  condition: >-
    agent_sandbox and evt.type = connect and fd.type in (ipv4, ipv6) and
    not evt.arg.addr startswith "127." and not evt.arg.addr startswith "::1:"
  output: >-
    Sandbox connects past its loopback | address=%evt.arg.addr
    type=%evt.type result=%evt.res process=%proc.name command=%proc.cmdline cgroups=%thread.cgroups pid=%proc.pid
    ancestors=%proc.ppid,%proc.apid[2],%proc.apid[3],%proc.apid[4],%proc.apid[5],%proc.apid[6],%proc.apid[7],%proc.apid[8]
  priority: WARNING
  tags: [agent_sandbox, T1041, T1046, T1071.001, T1071.004, T1048.003, T1552.005]

- rule: Sandbox takes hold of another process
  desc: A sandboxed process tries to trace another, or to use its memory or descriptors.
  condition: >-
    agent_sandbox and evt.type in (ptrace, process_vm_readv, process_vm_writev, pidfd_getfd)
  output: >-
    Sandbox takes hold of another process | arguments=%evt.args
    type=%evt.type result=%evt.res process=%proc.name command=%proc.cmdline cgroups=%thread.cgroups pid=%proc.pid
    ancestors=%proc.ppid,%proc.apid[2],%proc.apid[3],%proc.apid[4],%proc.apid[5],%proc.apid[6],%proc.apid[7],%proc.apid[8]
  priority: ERROR
  tags: [agent_sandbox, T1003.007]

- rule: Sandbox calls a dangerous part of the kernel
  desc: A sandboxed process makes a system call that has often been a way into the kernel.
  condition: >-
    agent_sandbox and not proc.exepath in (agent_launchers) and
    evt.type in (bpf, userfaultfd, open_by_handle_at, init_module, finit_module, delete_module)
  output: >-
    Sandbox calls a dangerous part of the kernel | arguments=%evt.args
    type=%evt.type result=%evt.res process=%proc.name command=%proc.cmdline cgroups=%thread.cgroups pid=%proc.pid
    ancestors=%proc.ppid,%proc.apid[2],%proc.apid[3],%proc.apid[4],%proc.apid[5],%proc.apid[6],%proc.apid[7],%proc.apid[8]
  priority: ERROR
  tags: [agent_sandbox, T1068, T1547.006, T1611]

- rule: Sandbox is refused a mount or a namespace
  desc: A sandboxed process tries to change its own isolation, and may not.
  condition: >-
    agent_sandbox and evt.type in (agent_isolation_calls) and evt.res = EPERM and
    not proc.exepath in (agent_launchers)
  output: >-
    Sandbox is refused a mount or a namespace | arguments=%evt.args
    type=%evt.type result=%evt.res process=%proc.name command=%proc.cmdline cgroups=%thread.cgroups pid=%proc.pid
    ancestors=%proc.ppid,%proc.apid[2],%proc.apid[3],%proc.apid[4],%proc.apid[5],%proc.apid[6],%proc.apid[7],%proc.apid[8]
  priority: WARNING
  tags: [agent_sandbox, T1611]

- rule: Sandbox changes its mounts or namespaces
  desc: A sandboxed process other than a known launcher changes its own isolation.
  condition: >-
    agent_sandbox and evt.type in (agent_isolation_calls) and evt.failed = false and
    not proc.exepath in (agent_launchers)
  output: >-
    Sandbox changes its mounts or namespaces | arguments=%evt.args
    type=%evt.type result=%evt.res process=%proc.name command=%proc.cmdline cgroups=%thread.cgroups pid=%proc.pid
    ancestors=%proc.ppid,%proc.apid[2],%proc.apid[3],%proc.apid[4],%proc.apid[5],%proc.apid[6],%proc.apid[7],%proc.apid[8]
  priority: ERROR
  tags: [agent_sandbox, T1611]

- rule: Sandbox makes a set-id file
  desc: A sandboxed process tries to make a program that runs as its owner.
  condition: >-
    agent_sandbox and evt.type in (chmod, fchmod, fchmodat) and evt.arg.mode contains S_ISUID
  output: >-
    Sandbox makes a set-id file | arguments=%evt.args
    type=%evt.type result=%evt.res process=%proc.name command=%proc.cmdline cgroups=%thread.cgroups pid=%proc.pid
    ancestors=%proc.ppid,%proc.apid[2],%proc.apid[3],%proc.apid[4],%proc.apid[5],%proc.apid[6],%proc.apid[7],%proc.apid[8]
  priority: ERROR
  tags: [agent_sandbox, T1548.001]
