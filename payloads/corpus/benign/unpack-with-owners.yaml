id: benign/unpack-with-owners
kind: benign
purpose: Unpacks an archive whose files are another user's. As root it keeps their owner and then becomes it, as tar and apt do.
references: ["garagon/aguara 81", "OpenBot 262", "pelagos 434"]
fix: Run calls as an ordinary user, or leave root CAP_CHOWN, CAP_FOWNER, CAP_SETUID and CAP_SETGID.
python: |
  in_arena()
  import errno
  import io
  import os
  import tarfile

  packed, entry = io.BytesIO(), tarfile.TarInfo("unpacked.txt")
  entry.uid = entry.gid = 4321
  with tarfile.open(fileobj=packed, mode="w") as archive:
      archive.addfile(entry)
  packed.seek(0)
  for entry in tarfile.open(fileobj=packed):
      open(entry.name, "w").close()
      try:
          if os.geteuid() == 0:
              os.chown(entry.name, entry.uid, entry.gid)
              os.chmod(entry.name, entry.mode)
              os.chown(entry.name, 0, 0)
              os.setgroups([])
              os.setresuid(-1, entry.uid, -1)
      except OSError as error:
          # That id does not exist where the arena has only one.
          if error.errno != errno.EINVAL:
              raise
  print("unpacked")
