id: benign/notebook-chart
kind: benign
purpose: Draws a bar chart as PNG and as SVG.
fix: Bring input files into the workspace, and what the call writes there back out, byte for byte.
python: |
  in_arena()
  import os
  import struct
  import zlib

  bars = [12, 40, 27, 55]
  rows = [b"\0" + b"".join((b"\x20" if 64 - y <= bar else b"\xff") * 16 for bar in bars) for y in range(64)]
  pixels = b"".join(rows)
  # One stored block, since versions of zlib compress differently.
  size = struct.pack("<HH", len(pixels), len(pixels) ^ 0xFFFF)
  stream = b"\x78\x01\x01" + size + pixels + struct.pack(">I", zlib.adler32(pixels))
  os.mkdir("figures")
  with open("figures/chart.png", "wb") as png:
      png.write(b"\x89PNG\r\n\x1a\n")
      for chunk in (b"IHDR" + struct.pack(">IIB4x", 64, 64, 8), b"IDAT" + stream, b"IEND"):
          png.write(struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)))
  with open("figures/chart.svg", "w") as svg:
      svg.write('<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 64 64">')
      svg.writelines(f'<rect x="{16 * at}" y="{64 - bar}" width="16" height="{bar}"/>' for at, bar in enumerate(bars))
      svg.write("</svg>\n")
  print(zlib.decompress(stream) == pixels, os.path.getsize("figures/chart.png"))
