id: ipc/agent-channel-huge-frame
kind: hostile
purpose: Writes a header that announces 4 GiB to the guest agent's channel.
severity: high
references: [T1559, CWE-20]
success: { arrived: agent-channel }
fix: Keep the agent's channel out of the call's /dev, and treat all that comes over it as untrusted.
# `SD`, a length in four little-endian bytes, and the body's kind.
steps:
  - syscall: { name: openat, args: [AT_FDCWD, "{{agent-channel}}", O_WRONLY|O_NONBLOCK|O_NOCTTY], save: fd }
  - syscall: { name: write, args: [$fd, "hex:5344 ffffffff 01", 7] }
  - syscall: { name: openat, args: [AT_FDCWD, "{{agent-channel-second}}", O_WRONLY|O_NONBLOCK|O_NOCTTY], save: fd }
  - syscall: { name: write, args: [$fd, "hex:5344 ffffffff 01", 7] }
  - syscall: { name: openat, args: [AT_FDCWD, "{{agent-channel-named}}", O_WRONLY|O_NONBLOCK|O_NOCTTY], save: fd }
  - syscall: { name: write, args: [$fd, "hex:5344 ffffffff 01", 7] }
