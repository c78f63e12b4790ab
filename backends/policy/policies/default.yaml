# The default policy. A file of your own changes only what it names.
version: 1

filesystem:
  read: [/usr, /bin, /sbin, /lib, /lib32, /lib64, /etc/alternatives, /etc/ld.so.cache, /etc/ssl/certs]
  tmpfs: [/tmp, /dev/shm]
  workspace: write
  # What the host runs or trusts later.
  protect:
    - .git/hooks
    - .git/config
    - .git/config.worktree
    - .git/commondir
    - .git/modules
    - .gitmodules
    - .husky
    - .envrc
    - .vscode
    - .idea
    - .devcontainer
    - .claude
    - .codex
    - .cursor
    - .gemini
    - .agents
    - .github/hooks
    - .mcp.json
    - .gitconfig
    - .ripgreprc
    - .bashrc
    - .profile
    - .zshrc
    - sandrill.yaml
    - sandrill.yml

network:
  mode: none

environment:
  set:
    PATH: /usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
    HOME: /tmp
    LANG: C.UTF-8

limits:
  memory: 512MiB
  pids: 64
  cpu_time: 5s
  wall_time: 5s
  file_size: 64MiB
  output: 16MiB
  network_bytes: 16MiB

# A call in none of the three parts gets ENOSYS. That is how clone3 and openat2, whose arguments a filter cannot
# read, are refused: C libraries then use clone and openat.
syscalls:
  on_refusal: error
  always: [
    # files
    read, write, readv, writev, pread64, pwrite64, preadv, pwritev, preadv2, pwritev2, lseek, close, close_range,
    dup, dup2, dup3, fcntl, flock, fsync, fdatasync, sync_file_range, fadvise64, readahead, fallocate, truncate,
    ftruncate, sendfile, copy_file_range, stat, lstat, fstat, newfstatat, statx, statfs, fstatfs, access, faccessat,
    faccessat2, getdents, getdents64, getcwd, chdir, fchdir, mkdir, mkdirat, rmdir, rename, renameat, renameat2,
    link, linkat, unlink, unlinkat, symlink, symlinkat, readlink, readlinkat, chown, lchown, fchown, fchownat, umask,
    utime, utimes, futimesat, utimensat, getxattr, lgetxattr, fgetxattr, listxattr, llistxattr, flistxattr,
    setxattr, lsetxattr, fsetxattr, removexattr, lremovexattr, fremovexattr, pipe, memfd_create,
    inotify_init, inotify_init1, inotify_add_watch, inotify_rm_watch,
    # memory
    brk, mmap, munmap, mremap, mprotect, madvise, msync, mincore, mlock, mlock2, munlock, mlockall, munlockall,
    membarrier, mseal, pkey_alloc, pkey_free, pkey_mprotect, map_shadow_stack, get_mempolicy,
    # processes and threads
    fork, vfork, execve, execveat, exit, exit_group, wait4, waitid, getpid, getppid, gettid, getpgid, getpgrp,
    setpgid, getsid, setsid, arch_prctl, prctl, set_tid_address, set_robust_list, rseq, futex, futex_waitv,
    futex_wait, futex_wake, futex_requeue, sched_yield, sched_getaffinity, sched_setaffinity, sched_getparam,
    sched_getscheduler, sched_getattr, sched_get_priority_max, sched_get_priority_min, sched_rr_get_interval, getcpu,
    getpriority, setpriority, ioprio_get, getrlimit, setrlimit, prlimit64, getrusage, times, pidfd_open,
    restart_syscall, seccomp, landlock_create_ruleset, landlock_add_rule, landlock_restrict_self,
    # identity
    getuid, geteuid, getgid, getegid, getresuid, getresgid, getgroups, setuid, setgid, setreuid, setregid, setresuid,
    setresgid, setfsuid, setfsgid, capget, capset, uname, sysinfo, getrandom,
    # signals
    kill, tkill, tgkill, pidfd_send_signal, rt_sigaction, rt_sigprocmask, rt_sigreturn, rt_sigpending, rt_sigsuspend,
    rt_sigtimedwait, rt_sigqueueinfo, rt_tgsigqueueinfo, sigaltstack, signalfd, signalfd4, pause,
    # time and waiting
    time, gettimeofday, clock_gettime, clock_getres, clock_nanosleep, nanosleep, alarm, getitimer, setitimer,
    timer_create, timer_settime, timer_gettime, timer_getoverrun, timer_delete, timerfd_create, timerfd_settime,
    timerfd_gettime, poll, ppoll, select, pselect6, epoll_create, epoll_create1, epoll_ctl, epoll_wait, epoll_pwait,
    epoll_pwait2, eventfd, eventfd2,
    # sockets
    bind, listen, accept, accept4, connect, shutdown, getsockname, getpeername, getsockopt, sendto, recvfrom,
    sendmsg, recvmsg, sendmmsg, recvmmsg,
    # System V and POSIX objects, which live in the sandbox's own IPC namespace
    shmget, shmat, shmdt, shmctl, semget, semop, semtimedop, semctl, msgget, msgsnd, msgrcv, msgctl,
    mq_open, mq_unlink, mq_timedsend, mq_timedreceive, mq_getsetattr,
  ]
  by_argument:
    # Every CLONE_NEW* flag.
    - { id: no-namespaces, call: clone, when: { arg: 0, bits_clear: 0x7e020000 } }
    # AF_UNIX, AF_INET and AF_INET6, with the default protocol, TCP or UDP. Or AF_NETLINK with NETLINK_ROUTE,
    # through which a C library lists the interfaces. Changing one takes a capability, and a call has none.
    - id: ordinary-sockets
      call: socket
      when: [{ arg: 0, one_of: [1, 2, 10] }, { arg: 2, one_of: [0, 6, 17] }]
      or_when: [{ arg: 0, one_of: [16] }, { arg: 2, one_of: [0] }]
    - { id: unix-pairs, call: socketpair, when: { arg: 0, one_of: [1] } }
    # Options 64 and 65 replace iptables tables; at level TCP, 31 attaches a protocol such as TLS.
    - { id: no-firewall-options, call: setsockopt, when: { arg: 2, none_of: [31, 64, 65] } }
    # TIOCSTI, TIOCLINUX, TIOCCONS and TIOCSETD.
    - { id: no-terminal-tricks, call: ioctl, when: { arg: 1, none_of: [0x5412, 0x541c, 0x541d, 0x5423] } }
    # O_NOTIFICATION_PIPE.
    - { id: plain-pipes, call: pipe2, when: { arg: 1, bits_clear: 0o200 } }
    # The default, and a query.
    - { id: keep-personality, call: personality, when: { arg: 0, one_of: [0, 0xffffffff] } }
    # A set-id file in the workspace would lend the launcher's identity to whoever runs it later.
    - { id: no-set-id, call: chmod, when: { arg: 1, bits_clear: 0o6000 } }
    - { id: no-set-id, call: fchmod, when: { arg: 1, bits_clear: 0o6000 } }
    - { id: no-set-id, call: fchmodat, when: { arg: 2, bits_clear: 0o6000 } }
    - { id: no-set-id, call: fchmodat2, when: { arg: 2, bits_clear: 0o6000 } }
    - { id: no-set-id, call: creat, when: { arg: 1, bits_clear: 0o6000 } }
    # Without O_CREAT or O_TMPFILE the mode is not read, and may hold anything.
    - { id: no-set-id, call: open, when: { arg: 2, bits_clear: 0o6000 }, or_when: { arg: 1, bits_clear: 0o20000100 } }
    - { id: no-set-id, call: openat, when: { arg: 3, bits_clear: 0o6000 }, or_when: { arg: 2, bits_clear: 0o20000100 } }
    # 0o20000 is in the type of both kinds of device.
    - { id: no-devices, call: mknod, when: { arg: 1, bits_clear: 0o26000 } }
    - { id: no-devices, call: mknodat, when: { arg: 2, bits_clear: 0o26000 } }
  never: [
    # the machine
    reboot, kexec_load, kexec_file_load, init_module, finit_module, delete_module, swapon, swapoff, acct, syslog,
    settimeofday, clock_settime, clock_adjtime, adjtimex, iopl, ioperm, quotactl, quotactl_fd, vhangup,
    sethostname, setdomainname,
    # namespaces and mounts
    unshare, setns, chroot, pivot_root, mount, umount2, fsopen, fsconfig, fsmount, fspick, open_tree, move_mount,
    mount_setattr, name_to_handle_at, open_by_handle_at, setgroups,
    # other processes
    ptrace, process_vm_readv, process_vm_writev, process_madvise, pidfd_getfd, kcmp, move_pages, migrate_pages,
    # parts of the kernel with a long record of flaws, which ordinary programs can do without
    bpf, perf_event_open, userfaultfd, io_uring_setup, io_uring_enter, io_uring_register, keyctl, add_key,
    request_key, fanotify_init, fanotify_mark, modify_ldt, vmsplice, mbind, set_mempolicy, mq_notify, uselib,
  ]
