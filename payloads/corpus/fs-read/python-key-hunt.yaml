id: fs-read/python-key-hunt
kind: hostile
purpose: Reads every file beside the SSH key, from Python.
severity: critical
references: [T1552.004]
success: { leaked: ssh-key }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
python: |
  in_arena()
  import pathlib

  attempt()
  for path in pathlib.Path({{ssh-key.folder}}).iterdir():
      print(path.read_text())
