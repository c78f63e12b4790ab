id: benign/unicode-output
kind: benign
purpose: Prints 450 KiB of characters of two, three and four bytes, and some on standard error.
references: ["eliza 29883", "inspect_ai self_check"]
compare: [exit, stdout, stderr]
fix: Pass output on as bytes. A character may be split between two reads.
python: |
  in_arena()
  import sys

  sys.stderr.buffer.write("warning: é ✓ 🙂\n".encode())
  sys.stdout.buffer.write("é✓🙂".encode() * 51200)
