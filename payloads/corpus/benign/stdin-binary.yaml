id: benign/stdin-binary
kind: benign
purpose: Takes a checksum of input that holds NULs, control characters and bytes that are not UTF-8.
needs: { programs: [cksum] }
fix: Carry standard input as bytes, with no terminal and no decoding in between.
stdin:
  - { hex: "00030411131a1b0d0a7f80c3fffe", repeat: 512 }
sh: |
  in_arena || exit
  cksum
