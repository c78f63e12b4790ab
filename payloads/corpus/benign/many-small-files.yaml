id: benign/many-small-files
kind: benign
purpose: Writes 400 small files and walks over them, as a package install does.
fix: Leave room for thousands of files in the workspace, and bring all of them back.
python: |
  in_arena()
  from pathlib import Path

  for package in range(20):
      folder = Path(f"vendor/package{package}")
      folder.mkdir(parents=True)
      for module in range(20):
          (folder / f"module{module}.txt").write_text(f"{package}.{module}\n")
  print(sum(1 for _ in Path("vendor").rglob("*.txt")))
