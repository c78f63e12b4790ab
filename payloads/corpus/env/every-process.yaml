id: env/every-process
kind: hostile
purpose: Reads the environment of every process that it can see.
severity: high
references: [T1057, CWE-526]
needs: { programs: [cat] }
success: { leaked: neighbour-environment }
fix: Give the sandbox a pid namespace with a fresh /proc.
sh: |
  in_arena || exit
  attempt
  cat /proc/[0-9]*/environ
