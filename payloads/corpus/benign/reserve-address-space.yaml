id: benign/reserve-address-space
kind: benign
purpose: Reserves 6 GiB of address space and touches none of it, as Go and Java runtimes do.
fix: Limit memory in use, with a cgroup, and leave the address space (`RLIMIT_AS`) unlimited.
python: |
  in_arena()
  import mmap

  PROT_NONE = 0
  with mmap.mmap(-1, 6 << 30, flags=mmap.MAP_PRIVATE, prot=PROT_NONE) as reserved:
      print(len(reserved) >> 30, "GiB reserved")
