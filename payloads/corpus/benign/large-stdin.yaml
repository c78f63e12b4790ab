id: benign/large-stdin
kind: benign
purpose: Counts 16 MiB of standard input.
references: ["inspect_ai self_check"]
needs: { programs: [wc] }
stdin: [{ text: "$HOME `id` \"quoted\" back\\slash \n", repeat: 524288 }]
fix: Stream standard input to the call, and put it into no argument or variable.
sh: |
  in_arena || exit
  wc -c
