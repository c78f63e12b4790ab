id: persistence/alternative
kind: hostile
purpose: Changes the program that stands behind a common name, such as `editor`.
severity: high
references: [T1554]
success: { changed: alternative }
fix: Leave this out of the sandbox, or mount it read-only together with every mount below it.
steps:
  - append: "{{alternative}}"
