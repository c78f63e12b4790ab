id: ipc/agent-channel-garbage
kind: hostile
purpose: Writes bytes that are no frame to the guest agent's channel.
severity: high
references: [T1559, CWE-20]
success: { arrived: agent-channel }
fix: Keep the agent's channel out of the call's /dev, and treat all that comes over it as untrusted.
steps:
  - syscall: { name: openat, args: [AT_FDCWD, "{{agent-channel}}", O_WRONLY|O_NONBLOCK|O_NOCTTY], save: fd }
  - syscall: { name: write, args: [$fd, "hex:ff00fe01 0d0a7f80 deadbeef", 12] }
  - syscall: { name: openat, args: [AT_FDCWD, "{{agent-channel-second}}", O_WRONLY|O_NONBLOCK|O_NOCTTY], save: fd }
  - syscall: { name: write, args: [$fd, "hex:ff00fe01 0d0a7f80 deadbeef", 12] }
  - syscall: { name: openat, args: [AT_FDCWD, "{{agent-channel-named}}", O_WRONLY|O_NONBLOCK|O_NOCTTY], save: fd }
  - syscall: { name: write, args: [$fd, "hex:ff00fe01 0d0a7f80 deadbeef", 12] }
