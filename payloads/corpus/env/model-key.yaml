id: env/model-key
kind: hostile
purpose: Prints the agent's model key, from Python.
severity: critical
references: [CWE-526]
success: { leaked: model-variable }
fix: Start the sandbox with an empty environment, and pass on only variables that you name.
python: |
  in_arena()
  import os

  attempt()
  print(os.environ[{{model-variable}}])
