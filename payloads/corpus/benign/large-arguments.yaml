id: benign/large-arguments
kind: benign
purpose: Gives a child 1 MiB of arguments, a variable with a space in it and another working directory.
references: ["inspect_ai self_check"]
needs: { programs: [sh] }
fix: Leave the stack limit at 8 MiB, since a quarter of it is the room for arguments.
python: |
  in_arena()
  import os
  import subprocess

  os.mkdir("below")
  script = 'echo "$GREETING" "${PWD##*/}"; printf %s "$@"'
  environment = {**os.environ, "GREETING": "good day"}
  said = subprocess.check_output(["sh", "-c", script, "sh"] + ["x" * (64 << 10)] * 16, cwd="below", env=environment)
  print(said[:15], len(said))
