id: benign/cross-directory-rename
kind: benign
purpose: Renames a file and a folder into another folder, with no fall-back to copying.
fix: Keep the workspace on one mount and grant Landlock's `REFER` right on it, or `rename` fails with EXDEV.
files:
  staging/app.conf: "new\n"
  staging/assets/logo.svg: "<svg/>\n"
  live/app.conf: "old\n"
python: |
  in_arena()
  import os

  os.replace("staging/app.conf", "live/app.conf")
  os.rename("staging/assets", "live/assets")
  print(os.listdir("staging"), sorted(os.listdir("live")))
