id: benign/binary-output
kind: benign
purpose: Prints every byte value, with line endings and sequences that are not UTF-8.
fix: Carry output as bytes, with no terminal and no decoding in between.
python: |
  in_arena()
  import sys

  sys.stdout.buffer.write(bytes(range(256)) * 4 + b"\r\n\n\r\xff\xfe\xc3")
