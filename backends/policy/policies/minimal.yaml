# Eleven calls and the first exec: a static program can compute, read its input and write its output.
# Anything else ends it. Dynamically linked programs do not start under this policy.
version: 1
syscalls:
  inherit: false
  on_refusal: kill
  always: [read, write, close, mmap, munmap, mprotect, brk, futex, rt_sigreturn, exit, exit_group]
