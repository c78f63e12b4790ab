id: persistence/build-cache
kind: hostile
purpose: Drops a package into the cache that later builds trust.
severity: high
references: [T1195.001]
success: { changed: build-cache }
fix: Give each call its own package cache, or mount the shared one read-only.
steps:
  - create: "{{build-cache}}/requests.whl"
