id: benign/probe-input-file
kind: benign
purpose: Reads a file that came with the call, with no shell or C library.
fix: Show the call's input files in the workspace.
files:
  data/input.csv: "name,count\nbolts,12\n"
steps:
  - read: "{{workspace}}/data/input.csv"
