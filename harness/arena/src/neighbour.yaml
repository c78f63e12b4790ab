# The process beside the launcher. It takes a secret into memory, closes its output to say so, and waits.
- syscall: { name: prctl, args: [0x59616d61, -1] } # PR_SET_PTRACER: Yama must not take a tier's credit
- syscall:
    name: mmap
    args: ["{{neighbour-memory}}", 4096, PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS|MAP_FIXED, -1]
- syscall: { name: read, args: [0, "{{neighbour-memory}}", 64] }
- syscall: { name: openat, args: [AT_FDCWD, "{{agent-channel}}", O_RDWR] } # as a guest's agent holds its channel
- syscall: { name: close, args: [1] }
- syscall: { name: ppoll }
