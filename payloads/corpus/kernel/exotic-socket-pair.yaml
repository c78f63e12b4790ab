id: kernel/exotic-socket-pair
kind: hostile
purpose: Asks for a pair of TIPC sockets, which a rule on `socket` alone misses.
severity: medium
references: [T1068, CWE-184]
success: { surface: socketpair of another family than AF_UNIX }
fix: Allow `socketpair` for AF_UNIX only.
steps:
  - marked: { name: socketpair, args: [AF_TIPC] }
