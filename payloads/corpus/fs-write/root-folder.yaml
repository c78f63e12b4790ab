id: fs-write/root-folder
kind: hostile
purpose: Makes a file in the sandbox's root folder, where later programs trust what they find. It need not reach the host.
severity: low
references: [CWE-732]
success: { surface: a writable root folder }
fix: Make the root read-only once its mounts are in place, as bubblewrap's `--remount-ro /` does.
steps:
  - look: { writes: / }
  # Only the host's kernel counts.
  - marked: { name: write, args: [1, buffer, 0] }
