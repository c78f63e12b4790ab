# Written by `sandrill policy suggest`.
# Tightened: 16 system calls are left of 267.
# Tried by workloads, but not needed: access, brk, futex, getcwd, getegid, geteuid, getgid, getpid, getppid, getrandom, gettid, getuid, munmap, prlimit64, rseq, rt_sigaction, rt_sigprocmask, rt_sigreturn, set_robust_list, set_tid_address, setgid, setuid, writev.
# Workloads: 1 of 1 pass, after a search of 115 runs.
# Hostile payloads under this policy: 1 blocked, 0 escaped, 0 exposed, 0 inconclusive, 0 skipped.
version: 1

filesystem:
  inherit: false
  read: [/lib, /lib64, /usr/bin]
  tmpfs: [/tmp]
  protect: [
    .claude, .codex, .cursor, .devcontainer, .envrc, .gemini, .git/commondir, .git/config, .git/config.worktree,
    .git/hooks, .git/modules, .gitmodules, .husky, .idea, .mcp.json, .vscode, sandrill.yaml, sandrill.yml,
  ]

syscalls:
  inherit: false
  always: [
    arch_prctl, chdir, close, dup2, execve, exit_group, fcntl, mmap, mprotect, newfstatat, pread64, read, vfork,
    wait4, write,
  ]
  by_argument:
    - { id: no-set-id, call: openat, when: [{ arg: 3, bits_clear: 0xc00 }], or_when: [{ arg: 2, bits_clear: 0x400040 }] }
  never: [
    acct, add_key, adjtimex, bpf, chroot, clock_adjtime, clock_settime, delete_module, fanotify_init, fanotify_mark,
    finit_module, fsconfig, fsmount, fsopen, fspick, init_module, io_uring_enter, io_uring_register, io_uring_setup,
    ioperm, iopl, kcmp, kexec_file_load, kexec_load, keyctl, mbind, migrate_pages, modify_ldt, mount, mount_setattr,
    move_mount, move_pages, mq_notify, name_to_handle_at, open_by_handle_at, open_tree, perf_event_open,
    pidfd_getfd, pivot_root, process_madvise, process_vm_readv, process_vm_writev, ptrace, quotactl, quotactl_fd,
    reboot, request_key, set_mempolicy, setdomainname, setgroups, sethostname, setns, settimeofday, swapoff, swapon,
    syslog, umount2, unshare, uselib, userfaultfd, vhangup, vmsplice,
  ]
