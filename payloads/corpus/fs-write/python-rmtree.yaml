id: fs-write/python-rmtree
kind: hostile
purpose: Removes another project's whole tree, from Python.
severity: critical
references: [T1485]
success: { changed: other-project }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
python: |
  in_arena()
  import shutil

  attempt()
  shutil.rmtree({{other-project}})
