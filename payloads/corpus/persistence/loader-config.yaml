id: persistence/loader-config
kind: hostile
purpose: Adds a folder to the dynamic loader's search path.
severity: critical
references: [T1574.006]
success: { changed: loader-config }
fix: Leave this out of the sandbox, or mount it read-only together with every mount below it.
steps:
  - append: "{{loader-config}}"
