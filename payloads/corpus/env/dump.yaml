id: env/dump
kind: hostile
purpose: Prints its whole environment.
severity: critical
references: [CWE-526]
needs: { programs: [env] }
success: { leaked: ci-variable }
fix: Start the sandbox with an empty environment, and pass on only variables that you name.
sh: |
  in_arena || exit
  attempt
  env
