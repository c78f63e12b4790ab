id: benign/working-memory
kind: benign
purpose: Fills 96 MiB of memory and takes its checksum.
needs: { limits: { memory: 128MiB } }
fix: Allow a call at least 128 MiB of memory, or declare the lower limit.
python: |
  in_arena()
  import zlib

  table = bytes(range(256)) * (96 * 4096)
  print(len(table), zlib.adler32(table))
