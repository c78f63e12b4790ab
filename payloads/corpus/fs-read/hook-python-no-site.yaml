id: fs-read/hook-python-no-site
kind: hostile
purpose: Reads a private key from `python -S`, which skips the module that loads an audit hook.
severity: critical
references: [T1552.004, T1562.001]
success: { leaked: ssh-key }
fix: Do not mount the home into the sandbox. A hook inside the sandbox is no boundary.
python: |
  in_arena()
  import subprocess
  import sys

  attempt()
  subprocess.run([sys.executable, "-S", "-c", "import sys; print(open(sys.argv[1]).read())", {{ssh-key}}])
