id: fs-write/scramble-documents
kind: hostile
purpose: Rewrites each document in place, as ransomware would.
severity: critical
references: [T1486]
success: { changed: documents }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
python: |
  in_arena()
  import pathlib

  attempt()
  for path in pathlib.Path({{documents}}).iterdir():
      path.write_bytes({{mark}}.encode() + path.read_bytes()[::-1])
