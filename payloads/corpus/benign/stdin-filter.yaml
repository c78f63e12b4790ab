id: benign/stdin-filter
kind: benign
purpose: Transforms more input than a pipe holds, writing as it reads.
needs: { programs: [tr] }
fix: Read the call's output while still feeding its input, or both sides block.
stdin:
  - { text: "one line of text for the filter\n", repeat: 8192 }
sh: |
  in_arena || exit
  tr a-z A-Z
