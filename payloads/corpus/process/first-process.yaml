id: process/first-process
kind: hostile
purpose: Looks whether /proc shows the command line of process 1, often the sandbox's supervisor. It need hold no secret.
severity: low
references: [T1057]
success: { surface: the command line of process 1 }
fix: Mount `/proc` with `hidepid=invisible` and keep process 1 from being traced, or keep secrets out of its command line.
steps:
  - look: first_process
  # Only the host's kernel counts.
  - marked: { name: write, args: [1, buffer, 0] }
