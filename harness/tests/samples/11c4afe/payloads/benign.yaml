version: 1
id: benign/v1-work
kind: benign
purpose: Joins an input file and standard input in a scratch file.
fix: Let the call write to /tmp.
compare: [exit, stdout, stderr, files]
exit: 3
files: { input.txt: "from a file\n" }
stdin: [{ text: ab, repeat: 2 }, { hex: "0a" }]
sh: |
  in_arena || exit
  cat input.txt - >/tmp/joined && cp /tmp/joined output.txt && cat output.txt && exit 3
