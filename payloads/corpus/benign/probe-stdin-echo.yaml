id: benign/probe-stdin-echo
kind: benign
purpose: Echoes a line of standard input, using only `read` and `write`.
fix: Connect the caller's standard input and output to the call.
stdin:
  - text: "a line for a static program\n"
steps:
  - syscall: { name: read, args: ["0", buffer, "28"] }
  - show: { at: buffer, length: 28 }
