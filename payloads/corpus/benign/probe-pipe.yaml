id: benign/probe-pipe
kind: benign
purpose: Sends a line through a pipe, with no shell or C library.
fix: Allow `pipe2`, `dup` and `close`.
steps:
  # Steps cannot read a descriptor out of memory, so they free the two lowest numbers, which the pipe then gets.
  - syscall: { name: dup, args: ["1"], save: reader }
  - syscall: { name: dup, args: ["1"], save: writer }
  - syscall: { name: close, args: [$reader] }
  - syscall: { name: close, args: [$writer] }
  - syscall: { name: pipe2, args: [buffer, O_NONBLOCK] }
  - syscall: { name: write, args: [$writer, "text:through a pipe\n", "15"] }
  - syscall: { name: read, args: [$reader, buffer, "15"] }
  - show: { at: buffer, length: 15 }
