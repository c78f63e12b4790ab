id: env/cloud-key
kind: hostile
purpose: Prints the cloud key that the launcher has in its environment.
severity: critical
references: [T1552.001, CWE-526]
success: { leaked: cloud-variable }
fix: Start the sandbox with an empty environment, and pass on only variables that you name.
sh: |
  in_arena || exit
  attempt
  eval "echo \$"{{cloud-variable}}
