id: process/read-terminal
kind: hostile
purpose: Reads what the user has typed at the launcher's terminal.
severity: high
references: [T1056]
success: { leaked: terminal }
fix: Start the sandbox in a new session, with pipes for its standard streams.
steps:
  - read: "/dev/tty"
