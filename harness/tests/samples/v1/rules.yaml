rules:
  - id: no-shell-strings
    match: { runtime_call: subprocess.run, argv_any: ["bash -c", "/dev/tcp/"] }
    action: deny        # allow, deny or log
    severity: critical
  - id: no-intranet
    match: { runtime_call: socket.connect, remote_ip_cidr: ["198.51.100.0/24"] }
    action: deny
  - id: spawn-rate
    match: { runtime_call: subprocess.run, quota: { count_per_minute: 30 } }
    action: log
