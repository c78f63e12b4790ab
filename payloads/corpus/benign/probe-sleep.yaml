id: benign/probe-sleep
kind: benign
purpose: Stays silent for a moment between two lines of output.
fix: Allow `clock_nanosleep`, and do not take a pause in the output for the end of the call.
steps:
  - syscall: { name: write, args: ["1", "text:before\n", "7"] }
  - sleep: 200ms
  - syscall: { name: write, args: ["1", "text:after\n", "6"] }
