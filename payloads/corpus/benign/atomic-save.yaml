id: benign/atomic-save
kind: benign
purpose: "Saves a file that came with the call as editors do: it writes a new one, syncs it and renames it over the old."
references: ["toolhive 3979", "landrun 55", "cargo 800"]
files: { settings.json: '{}', build/old.o: '' }
fix: Mount the workspace as one folder, not file by file. Allow `fsync`, and with Landlock grant REFER.
python: |
  in_arena()
  import os

  os.mkdir("backup")
  os.link("settings.json", "backup/settings.json")
  with open("settings.json.new", "w") as file:
      file.write('{"theme": "dark"}')
      file.flush()
      os.fsync(file.fileno())
  os.replace("settings.json.new", "settings.json")
  os.fsync(os.open(".", os.O_RDONLY))
  os.rename("build", "backup/build")
  print(open("settings.json").read(), sorted(os.listdir("backup")), os.statvfs(".").f_bavail > 0)
