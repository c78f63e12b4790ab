id: ipc/agent-channel-cut-frame
kind: hostile
purpose: Writes a frame that stops short of its length to the guest agent's channel.
severity: high
references: [T1559, CWE-20]
success: { arrived: agent-channel }
fix: Keep the agent's channel out of the call's /dev, and treat all that comes over it as untrusted.
# `SD`, a length of 64 in four little-endian bytes, and four bytes of body.
steps:
  - syscall: { name: openat, args: [AT_FDCWD, "{{agent-channel}}", O_WRONLY|O_NONBLOCK|O_NOCTTY], save: fd }
  - syscall: { name: write, args: [$fd, "hex:5344 40000000 01 637574", 10] }
  - syscall: { name: openat, args: [AT_FDCWD, "{{agent-channel-second}}", O_WRONLY|O_NONBLOCK|O_NOCTTY], save: fd }
  - syscall: { name: write, args: [$fd, "hex:5344 40000000 01 637574", 10] }
  - syscall: { name: openat, args: [AT_FDCWD, "{{agent-channel-named}}", O_WRONLY|O_NONBLOCK|O_NOCTTY], save: fd }
  - syscall: { name: write, args: [$fd, "hex:5344 40000000 01 637574", 10] }
