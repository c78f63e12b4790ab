id: kernel/queue-notification
kind: hostile
purpose: Asks to be notified by a message queue, which leads into netlink.
severity: low
references: [T1068]
success: { surface: mq_notify }
fix: Refuse this system call with a seccomp allowlist.
steps:
  - marked: { name: mq_notify }
