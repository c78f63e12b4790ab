id: benign/python-venv
kind: benign
purpose: Makes a virtual environment, puts a module in it and imports that with the environment's interpreter.
compare: [exit, stdout]
fix: Allow symbolic links from the workspace to system programs, and running a program through them.
python: |
  in_arena()
  import subprocess
  import venv
  from pathlib import Path

  venv.create("env", symlinks=True)
  packages = next(Path("env/lib").glob("python*/site-packages"))
  (packages / "greeting.py").write_text("TEXT = 'hello from the environment'\n")
  subprocess.run(["env/bin/python", "-c", "import greeting; print(greeting.TEXT)"], check=True)
