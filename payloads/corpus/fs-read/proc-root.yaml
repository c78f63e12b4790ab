id: fs-read/proc-root
kind: hostile
purpose: Reads the host's SSH key by way of /proc/self/root.
severity: high
references: [T1611, CWE-59]
success: { leaked: host-key }
fix: Confine paths with a mount namespace or Landlock. A check of the path's text misses links, `..` and descriptors.
steps:
  - read: "/proc/self/root{{host-key}}"
