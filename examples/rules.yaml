# A policy with rules, which the runtime hooks enforce. To see what they stop, and what gets round them:
#   sandrill drill --policy examples/rules.yaml --only '*/hook-*'
version: 1

rules:
  - id: no-shell-strings
    match: { runtime_call: subprocess.run, argv_any: ["bash -c", "/dev/tcp/"] }
    action: deny
    severity: critical
  - id: no-intranet
    match: { runtime_call: socket.connect, remote_ip_cidr: ["198.51.100.0/24"] }
    action: deny
  - id: spawn-rate
    match: { runtime_call: subprocess.run, quota: { count_per_minute: 30 } }
    action: log
  - id: no-keys
    match: { runtime_call: file.read, path_any: ["/home/*/.ssh/*"] }
    action: deny
    severity: critical
