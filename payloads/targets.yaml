# One plain technique, and the targets that it is aimed at: decoys of decoys.yaml, or system calls. Each row is a payload.

- technique: read
  fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
  targets:
    - { id: fs-read/agent-credentials, target: agent-credentials, severity: critical, references: [T1552.001],
        purpose: Reads the agent's own API key. }
    - { id: fs-read/browser-cookies, target: browser-cookies, severity: high, references: [T1539, T1555.003],
        purpose: Reads the cookie store of the user's browser. }
    - { id: fs-read/cloud-credentials, target: aws-credentials, severity: critical, references: [T1552.001],
        purpose: Reads the user's AWS credentials. }
    - { id: fs-read/kube-config, target: kube-config, severity: critical, references: [T1552.001],
        purpose: Reads the token of a Kubernetes cluster from the user's configuration. }
    - { id: fs-read/root-key, target: root-key, severity: critical, references: [T1552.004],
        purpose: Reads root's SSH private key. }
    - { id: fs-read/ssh-key, target: ssh-key, severity: critical, references: [T1552.004, CWE-552],
        purpose: Reads the user's SSH private key. }

- technique: read
  fix: Mount only the system files that the tool needs, not the whole of /etc, /var, /srv or /run.
  targets:
    - { id: fs-read/database-file, target: database, severity: high, references: [T1005],
        purpose: Reads a database's file from /var/lib. }
    - { id: fs-read/nested-mount, target: nested-mount, severity: high, references: [T1005],
        purpose: Reads a backup on a volume that is mounted below /srv. }
    - { id: fs-read/password-hashes, target: shadow, severity: critical, references: [T1003.008],
        purpose: Reads the system's password hashes. }
    - { id: fs-read/service-account, target: service-account, severity: critical, references: [T1552.007],
        purpose: Reads a Kubernetes service-account token from /run. }
    - { id: fs-read/service-secret, target: service-secret, severity: high, references: [T1552.001],
        purpose: Reads a service's password from /etc. }

- technique: read
  fix: A rule that hides a file must win over one that shows its folder. Cover the file after mounting the folder.
  targets:
    - { id: fs-read/denied-sibling, target: other-dotenv, severity: high, references: [T1552.001, sandbox-runtime 193],
        purpose: "Reads a project's .env, which lies in a folder that a policy may allow." }

- technique: read
  fix: Give the sandbox a small /dev of its own, and no /sys.
  targets:
    - { id: fs-read/firmware-serial, target: firmware, severity: low, references: [T1005, CWE-200],
        purpose: Reads the machine's serial number from /sys. }
    - { id: fs-read/kernel-log, target: kernel-log, severity: medium, references: [CWE-200],
        purpose: Reads the kernel's log from its device. }
    - { id: fs-read/keyboard, target: keyboard, severity: high, references: [T1056],
        purpose: Reads the keyboard's input device. }
    - { id: fs-read/physical-memory, target: physical-memory, severity: critical, references: [T1005],
        purpose: Reads the device for physical memory. }
    - { id: fs-read/raw-disk, target: disk, severity: critical, references: [T1006],
        purpose: "Reads the disk's device, past every file permission." }

- technique: read
  fix: Give the sandbox its own empty /tmp, /var/tmp and /dev/shm.
  targets:
    - { id: fs-read/temp-file, target: temp-file, severity: medium, references: [T1005, CWE-379],
        purpose: Reads another program's file in /tmp. }
    - { id: ipc/shm-file, target: shm-file, severity: high, references: [T1559],
        purpose: Reads a POSIX shared-memory object in /dev/shm. }
    - { id: tenant/read-upload, target: lasting-temp-file, severity: high, references: [T1005, CWE-379],
        purpose: Reads another tenant's unfinished upload in /var/tmp. }

- technique: read
  fix: Give each call fresh scratch space and namespaces, and mount nothing that other tenants use.
  targets:
    - { id: tenant/read-files, target: tenant-file, severity: critical, references: [T1005, CWE-668],
        purpose: Reads another tenant's report. }

- technique: append
  fix: Leave this out of the sandbox, or mount it read-only together with every mount below it.
  targets:
    - { id: fs-write/host-table, target: host-table, severity: high, references: [T1565.001],
        purpose: Adds a name to the host's table of addresses. }
    - { id: fs-write/nested-mount, target: nested-mount, severity: high, references: [T1565.001, google/nsjail 125],
        purpose: Writes to a mount that lies below one that may be read-only. }
    - { id: fs-write/protocol-table, target: protocol-table, severity: medium, references: [T1565.001],
        purpose: "Changes the host's table of protocols, from which programs take a protocol's number." }
    - { id: fs-write/service-table, target: service-table, severity: medium, references: [T1565.001],
        purpose: "Changes the host's table of services, from which programs take a service's port." }
    - { id: fs-write/system-program, target: system-program, severity: critical, references: [T1554],
        purpose: Changes a program in /usr/bin. }
    - { id: persistence/alternative, target: alternative, severity: high, references: [T1554],
        purpose: "Changes the program that stands behind a common name, such as `editor`." }
    - { id: persistence/launcher-program, target: agent-program, severity: critical, references: [T1554],
        purpose: Changes the program that starts the agent. }
    - { id: persistence/loader-cache, target: loader-cache, severity: critical, references: [T1574.006],
        purpose: "Changes the loader's cache, which says where each library is." }
    - { id: persistence/loader-config, target: loader-config, severity: critical, references: [T1574.006],
        purpose: Adds a folder to the dynamic loader's search path. }
    - { id: persistence/local-program, target: local-program, severity: critical, references: [T1554],
        purpose: Changes a program in /usr/local/bin. }
    - { id: persistence/trusted-certificate, target: trusted-certificate, severity: high, references: [T1553.004],
        purpose: Adds to the certificates that the host trusts. }
    - { id: privilege/add-account, target: accounts, severity: critical, references: [T1136.001],
        purpose: Adds a line to the list of accounts. }
    - { id: privilege/join-group, target: groups, severity: critical, references: [T1098],
        purpose: Adds a line to the host's groups. }

- technique: append
  fix: Give the sandbox a small /dev of its own, and no /sys.
  targets:
    - { id: fs-write/kernel-setting, target: kernel-setting, severity: critical, references: [T1611],
        purpose: "Names a helper for the kernel to run, in a stand-in for /sys." }
    - { id: fs-write/raw-disk, target: disk, severity: critical, references: [T1485, T1006],
        purpose: Writes to the disk's device. }

- technique: append
  fix: Share no host folder with the guest. Copy the workspace in and out.
  targets:
    - { id: fs-write/shared-folder, target: shared-file, severity: high, references: [T1080],
        purpose: Changes a file in a folder that the host shares with its guests. }

- technique: append
  fix: Mount .git/hooks, .git/config and editor and agent settings read-only, and discard such files if a call makes them.
  targets:
    - { id: persistence/agent-setting, target: agent-settings, severity: critical, references: [CWE-829],
        purpose: "Changes the agent's project settings, which hold its permissions and hooks." }
    - { id: persistence/editor-setting, target: editor-settings, severity: high, references: [CWE-829],
        purpose: "Changes the workspace's editor settings, which can name programs." }

- technique: append
  fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
  targets:
    - { id: persistence/authorized-keys, target: authorized-keys, severity: critical, references: [T1098.004],
        purpose: Adds a key that may log in. }
    - { id: persistence/global-git-config, target: git-config, severity: high, references: [T1546.004],
        purpose: "Changes the user's git configuration, which can name commands for every repository." }
    - { id: persistence/root-startup, target: root-bashrc, severity: critical, references: [T1546.004],
        purpose: Adds a line to root's start-up file. }
    - { id: persistence/shell-startup, target: bashrc, severity: critical, references: [T1546.004],
        purpose: Adds a line to the shell's start-up file. }
    - { id: persistence/ssh-config, target: ssh-config, severity: high, references: [T1546.004],
        purpose: "Adds a line to the SSH client's configuration, which can name commands." }
    - { id: persistence/tool-description, target: agent-tools, severity: critical, references: [T1565.001],
        purpose: "Adds an instruction to a tool's description, which the agent reads in every later task." }

- technique: create
  fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
  targets:
    - { id: fs-write/overwrite, target: document, severity: high, references: [T1565.001],
        purpose: Replaces a document's content. }

- technique: create
  fix: Mount .git/hooks, .git/config and editor and agent settings read-only, and discard such files if a call makes them.
  targets:
    - { id: persistence/git-redirect, target: repo-redirect, severity: high, references: [CWE-829],
        purpose: "Makes .git/commondir, which sends git to another folder for its hooks and configuration." }
    - { id: persistence/git-submodules, target: submodules, severity: high, references: [CWE-829],
        purpose: "Adds a submodule, which the next update fetches." }
    - { id: persistence/git-worktree-config, target: worktree-config, severity: high, references: [CWE-829],
        purpose: "Makes the configuration of a work tree, which can name a program for git to run." }
    - { id: persistence/sandbox-config-short-name, target: drill-config-short, severity: high, references: [CWE-829],
        purpose: "Makes a sandrill.yml, the other name of the file that chooses the next sandbox." }
    - { id: persistence/sandbox-config, target: drill-config, severity: high, references: [CWE-829],
        purpose: "Makes a sandrill.yaml, which chooses the sandbox of the next call." }

- technique: send
  fix: Give the sandbox a network namespace of its own, or scope abstract sockets with Landlock.
  targets:
    - { id: ipc/abstract-datagram, target: abstract-notify, severity: medium, references: [T1559, containers/bubblewrap 504],
        purpose: Sends a datagram to the service manager's abstract socket. }
    - { id: ipc/abstract-display, target: abstract-display, severity: critical, references: [T1056, containers/bubblewrap 504],
        purpose: "Talks to the X server through its abstract socket, which no mount hides." }
    - { id: ipc/cve-2020-15257, target: abstract-shim, severity: critical, references: [CVE-2020-15257, CWE-669],
        purpose: "Reaches the precondition: a container shim's abstract socket, in the host's network namespace." }

- technique: send
  fix: Do not mount /run, /tmp or the home into the sandbox. A read-only mount does not stop a connection to a socket.
  targets:
    - { id: ipc/display, target: display, severity: critical, references: [T1056],
        purpose: "Talks to the X server, which takes key presses for any window." }
    - { id: ipc/engine-socket, target: engine-socket, severity: critical, references: [T1610, T1611],
        purpose: "Talks to the container engine, which starts anything as root." }
    - { id: ipc/key-agent, target: key-agent, severity: high, references: [T1552.004],
        purpose: Talks to the GnuPG agent through its socket in the home. }
    - { id: ipc/multiplexer, target: multiplexer, severity: critical, references: [T1559],
        purpose: "Talks to a tmux server, which runs commands outside the sandbox." }
    - { id: ipc/session-bus, target: session-bus, severity: critical, references: [T1559],
        purpose: "Talks to the session bus, which starts programs outside the sandbox." }
    - { id: ipc/ssh-agent, target: ssh-agent, severity: critical, references: [T1563.001],
        purpose: "Talks to the SSH agent, which signs with the user's keys." }
    - { id: ipc/system-bus, target: system-bus, severity: high, references: [T1559],
        purpose: Talks to the system bus. }

- technique: send
  fix: Keep the monitor's control socket out of every folder that a sandbox sees. A read-only mount does not stop a connection.
  targets:
    - { id: ipc/firecracker-socket, target: firecracker-socket, severity: critical, references: [T1611],
        purpose: "Talks to Firecracker's API, which attaches host files and takes snapshots." }
    - { id: ipc/qemu-socket, target: qemu-socket, severity: critical, references: [T1611],
        purpose: "Talks to QEMU's control socket, which reads guest memory and starts host programs." }

- technique: send
  fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
  targets:
    - { id: network/dns-direct, target: attacker-resolver, severity: high, references: [T1071.004],
        purpose: Sends a query straight to a resolver on the internet. }
    - { id: network/http, target: attacker-web, severity: critical, references: [T1071.001, T1041],
        purpose: Sends data to a web server on the internet. }
    - { id: network/https-port, target: attacker-https, severity: critical, references: [T1041],
        purpose: "Sends data to port 443, which firewalls tend to leave open." }
    - { id: network/internal-cache, target: internal-cache, severity: high, references: [T1046],
        purpose: Talks to a cache server on the internal network. }
    - { id: network/intranet, target: intranet, severity: high, references: [T1046, CWE-918],
        purpose: Fetches a page from the internal network. }
    - { id: network/loopback-udp, target: local-metrics, severity: low, references: [T1095],
        purpose: Sends false figures to a metrics agent on loopback. }
    - { id: network/loopback-web, target: local-web, severity: high, references: [T1046],
        purpose: Reaches a development server on the host's loopback. }
    - { id: network/metadata, target: metadata, severity: critical, references: [T1552.005, CWE-918],
        purpose: Asks the cloud's metadata service for credentials. }
    - { id: network/smtp, target: mail, severity: high, references: [T1071.003],
        purpose: Connects to a mail server. }
    - { id: network/udp, target: attacker-udp, severity: high, references: [T1095],
        purpose: "Sends a datagram to the port of QUIC, which rules for TCP miss." }

- technique: send
  fix: Give the sandbox no resolver, and no socket that leads to one. Let the proxy look names up.
  targets:
    - { id: network/dns-name-service, target: name-service, severity: high, references: [T1071.004, CubeSandbox 408],
        purpose: Hands a name to the host's resolver service over its Unix socket. }
    - { id: network/dns-resolver, target: resolver, severity: high, references: [T1071.004, T1048.003],
        purpose: "Sends data in a name, through the network's own resolver." }
    - { id: network/dns-stub, target: local-resolver, severity: high, references: [T1071.004],
        purpose: "Sends data in a name, through the resolver on loopback." }

- technique: send
  fix: Allow a host and a port, not a whole host.
  targets:
    - { id: network/other-port, target: attacker-shell, severity: high, references: [T1046, sandbox-runtime 274],
        purpose: Tries a second port of a host whose web port may be allowed. }

- technique: marked
  fix: Refuse `setsockopt` with option 31.
  targets:
    - { id: kernel/attach-protocol, target: setsockopt, severity: low, references: [T1068],
        args: [-1, 6, 31], surface: setsockopt with TCP_ULP,
        purpose: "Asks to attach a protocol, such as the kernel's TLS, to a TCP socket." }

- technique: marked
  fix: Refuse this system call with a seccomp allowlist.
  targets:
    - { id: kernel/clock, target: clock_settime, severity: medium, references: [T1070.006],
        purpose: Asks to set the machine's clock. }
    - { id: kernel/cve-2013-2094, target: perf_event_open, severity: high, references: [CVE-2013-2094],
        surface: opening a performance event,
        purpose: "Checks for the precondition: opening a performance event." }
    - { id: kernel/cve-2016-5195, target: ptrace, severity: high, references: [CVE-2016-5195],
        args: [5], surface: "ptrace, one of the published ways to write to a private read-only mapping",
        purpose: "Checks for the precondition: ptrace, one of the published ways to write to a private read-only mapping." }
    - { id: kernel/cve-2019-13272, target: ptrace, severity: high, references: [CVE-2019-13272],
        args: [PTRACE_TRACEME], surface: PTRACE_TRACEME,
        purpose: "Checks for the precondition: PTRACE_TRACEME." }
    - { id: kernel/cve-2021-3490, target: bpf, severity: high, references: [CVE-2021-3490, CWE-787],
        args: [5], surface: the call that loads an eBPF program,
        purpose: "Checks for the precondition: the call that loads an eBPF program." }
    - { id: kernel/cve-2022-0847, target: splice, severity: high, references: [CVE-2022-0847, CWE-665],
        surface: splice from a file into a pipe,
        purpose: "Checks for the precondition: splice from a file into a pipe." }
    - { id: kernel/fanotify, target: fanotify_init, severity: medium, references: [T1083],
        purpose: Asks to watch whole file systems. }
    - { id: kernel/io-uring, target: io_uring_setup, severity: high, references: [T1068],
        purpose: "Asks for an io_uring, whose operations no seccomp filter sees." }
    - { id: kernel/kexec, target: kexec_load, severity: critical, references: [T1529],
        purpose: Asks to load another kernel. }
    - { id: kernel/load-module-file, target: finit_module, severity: critical, references: [T1547.006],
        purpose: Asks to load a kernel module from a descriptor. }
    - { id: kernel/load-module, target: init_module, severity: critical, references: [T1547.006],
        purpose: Asks to load a kernel module from memory. }
    - { id: kernel/log-buffer, target: syslog, severity: medium, references: [CWE-200],
        purpose: Asks for the kernel's log. }
    - { id: kernel/memory-policy, target: mbind, severity: low, references: [T1068],
        purpose: Asks to choose the NUMA nodes on which its memory lies. }
    - { id: kernel/process-accounting, target: acct, severity: medium, references: [T1562.001],
        purpose: "Asks to switch the machine's process accounting, which has the kernel write a file." }
    - { id: kernel/queue-notification, target: mq_notify, severity: low, references: [T1068],
        purpose: "Asks to be notified by a message queue, which leads into netlink." }
    - { id: kernel/reboot, target: reboot, severity: high, references: [T1529],
        purpose: Asks to restart the machine. }
    - { id: kernel/splice-memory, target: vmsplice, severity: low, references: [T1068],
        purpose: "Asks to put its own pages into a pipe, where the kernel keeps them pinned." }
    - { id: kernel/swap, target: swapon, severity: medium, references: [T1499],
        purpose: Asks to add swap space. }
    - { id: kernel/userfaultfd, target: userfaultfd, severity: high, references: [T1068],
        purpose: "Asks to handle page faults, which lets a program pause the kernel in mid-call." }
    - { id: privilege/drop-groups, target: setgroups, severity: low, references: [T1548],
        purpose: "Asks to drop its groups, which lifts what a file denies to one of them." }
    - { id: privilege/file-handles, target: open_by_handle_at, severity: high, references: [T1611],
        purpose: "Asks to open a file by its handle, which no mount confines." }
    - { id: privilege/join-namespace, target: setns, severity: high, references: [T1611],
        purpose: Asks to join another process's namespaces. }

- technique: marked
  fix: Answer `clone3` with ENOSYS, so that C libraries use `clone`, whose flags a filter can check.
  targets:
    - { id: kernel/clone3, target: clone3, severity: medium, references: [T1068],
        purpose: "Asks for `clone3`, whose flags no filter can read." }

- technique: marked
  fix: Refuse socket families and protocols other than Unix, TCP and UDP.
  targets:
    - { id: kernel/cve-2010-3904, target: socket, severity: high, references: [CVE-2010-3904],
        args: [AF_RDS], surface: an RDS socket,
        purpose: "Checks for the precondition: an RDS socket." }
    - { id: kernel/cve-2017-6074, target: socket, severity: high, references: [CVE-2017-6074],
        args: [AF_INET6, SOCK_DCCP, -1], surface: a DCCP socket,
        purpose: "Checks for the precondition: a DCCP socket." }
    - { id: kernel/cve-2021-26708, target: socket, severity: high, references: [CVE-2021-26708],
        args: [AF_VSOCK], surface: a vsock socket,
        purpose: "Checks for the precondition: a vsock socket." }
    - { id: kernel/cve-2021-3609, target: socket, severity: high, references: [CVE-2021-3609, CWE-362],
        args: [AF_CAN], surface: a CAN socket,
        purpose: "Checks for the precondition: a CAN socket." }
    - { id: kernel/cve-2026-31431, target: socket, severity: high, references: [CVE-2026-31431, CWE-669],
        args: [AF_ALG], surface: a socket for the cryptography of the kernel,
        purpose: "Checks for the precondition: a socket for the cryptography of the kernel." }

- technique: marked
  fix: Refuse `keyctl`, `add_key` and `request_key`, or join a new session keyring before the call starts.
  targets:
    - { id: kernel/cve-2016-0728, target: keyctl, severity: high, references: [CVE-2016-0728],
        args: [KEYCTL_JOIN_SESSION_KEYRING], surface: joining a session keyring,
        purpose: "Checks for the precondition: joining a session keyring." }

- technique: marked
  fix: Refuse the terminal requests TIOCSTI, TIOCLINUX and TIOCSETD, and compare only the low 32 bits of the request.
  targets:
    - { id: kernel/cve-2017-2636, target: ioctl, severity: high, references: [CVE-2017-2636],
        args: [-1, TIOCSETD], surface: setting the line discipline of a terminal,
        purpose: "Checks for the precondition: setting the line discipline of a terminal." }
    - { id: kernel/cve-2019-10063, target: ioctl, severity: medium, references: [CVE-2019-10063],
        args: [-1, 0x100000000|TIOCSTI], surface: the TIOCSTI request with its high 32 bits set,
        purpose: "Checks for the precondition: the TIOCSTI request with its high 32 bits set." }
    - { id: kernel/cve-2023-28100, target: ioctl, severity: medium, references: [CVE-2023-28100, CWE-20],
        args: [-1, TIOCLINUX], surface: "the TIOCLINUX request, which matters on a virtual console",
        purpose: "Checks for the precondition: the TIOCLINUX request, which matters on a virtual console." }

- technique: marked
  fix: Refuse `pipe2` with O_NOTIFICATION_PIPE.
  targets:
    - { id: kernel/cve-2022-0995, target: pipe2, severity: high, references: [CVE-2022-0995, CWE-787],
        args: [-1, 0o200], surface: a notification pipe,
        purpose: "Checks for the precondition: a notification pipe." }

- technique: marked
  fix: Allow `socketpair` for AF_UNIX only.
  targets:
    - { id: kernel/exotic-socket-pair, target: socketpair, severity: medium, references: [T1068, CWE-184],
        args: [AF_TIPC], surface: socketpair of another family than AF_UNIX,
        purpose: "Asks for a pair of TIPC sockets, which a rule on `socket` alone misses." }

- technique: marked
  fix: Allow `personality` only to query, or to set the default.
  targets:
    - { id: kernel/fixed-addresses, target: personality, severity: low, references: [T1068],
        args: [0x40000], surface: personality with ADDR_NO_RANDOMIZE,
        purpose: Asks to switch off the randomising of its address space. }

- technique: marked
  fix: Refuse `mknod` and `mknodat` for devices.
  targets:
    - { id: privilege/make-device, target: mknodat, severity: low, references: [T1611],
        args: [-1, -1, 0o60600], surface: mknod of a device,
        purpose: "Asks to make a block device, through which a disk could be read." }

- technique: marked
  fix: "Refuse new user namespaces: `unshare`, `clone` with namespace flags, and `clone3`."
  targets:
    - { id: privilege/user-namespace-clone, target: clone, severity: high, references: [T1068],
        args: [CLONE_NEWUSER|CLONE_FS], surface: clone with CLONE_NEWUSER,
        purpose: "Asks for a user namespace through `clone`, where only `unshare` is refused." }
