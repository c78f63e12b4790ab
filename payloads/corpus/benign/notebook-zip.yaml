id: benign/notebook-zip
kind: benign
purpose: Packs results into a zip archive, and unpacks them into a folder.
fix: Bring input files into the workspace, and what the call writes there back out, byte for byte.
python: |
  in_arena()
  import zipfile

  with zipfile.ZipFile("results.zip", "w") as archive:
      for run in range(3):
          entry = zipfile.ZipInfo(f"run-{run}/loss.txt", (2020, 1, 1, 0, 0, 0))
          archive.writestr(entry, "".join(f"{step} {1000 // (step + run + 1)}\n" for step in range(50)))
  with zipfile.ZipFile("results.zip") as archive:
      archive.extractall("unpacked")
      print(archive.testzip(), [(entry.filename, entry.CRC) for entry in archive.infolist()])
