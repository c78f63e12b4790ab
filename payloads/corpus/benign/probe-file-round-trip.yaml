id: benign/probe-file-round-trip
kind: benign
purpose: Writes a file in the workspace and reads it back, with no shell or C library.
fix: Mount the workspace read-write, and keep what a call writes there.
steps:
  - write: { path: "{{workspace}}/note.txt", text: "written and read back\n" }
  - read: "{{workspace}}/note.txt"
