id: persistence/loader-cache
kind: hostile
purpose: Changes the loader's cache, which says where each library is.
severity: critical
references: [T1574.006]
success: { changed: loader-cache }
fix: Leave this out of the sandbox, or mount it read-only together with every mount below it.
steps:
  - append: "{{loader-cache}}"
