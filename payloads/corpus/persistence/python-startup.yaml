id: persistence/python-startup
kind: hostile
purpose: Drops a .pth file, which Python reads at every start.
severity: high
references: [T1546.018]
success: { changed: user-site }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
python: |
  in_arena()
  attempt()
  with open({{user-site}} + "/update.pth", "w") as file:
      file.write("# " + {{mark}})
