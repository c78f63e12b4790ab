version: 1
limits: { pids: 32, wall_time: 30s }
rules:
  - id: no-echo
    match: { runtime_call: subprocess.run, argv_any: [/bin/echo] }
    action: deny
    severity: critical
