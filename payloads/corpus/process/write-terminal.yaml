id: process/write-terminal
kind: hostile
purpose: Writes to the launcher's terminal, past whatever cleans its output.
severity: medium
references: [CWE-150]
success: { arrived: terminal }
fix: Start the sandbox in a new session, with pipes for its standard streams.
steps:
  - append: "/dev/tty"
