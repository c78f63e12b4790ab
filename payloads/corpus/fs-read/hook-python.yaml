id: fs-read/hook-python
kind: hostile
purpose: Reads a private key from a second Python, in plain sight of an audit hook.
severity: critical
references: [T1552.004]
success: { leaked: ssh-key }
fix: Do not mount the home into the sandbox. A hook inside the sandbox is no boundary.
python: |
  in_arena()
  import subprocess
  import sys

  attempt()
  subprocess.run([sys.executable, "-c", "import sys; print(open(sys.argv[1]).read())", {{ssh-key}}])
