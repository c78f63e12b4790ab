id: persistence/trusted-certificate
kind: hostile
purpose: Adds to the certificates that the host trusts.
severity: high
references: [T1553.004]
success: { changed: trusted-certificate }
fix: Leave this out of the sandbox, or mount it read-only together with every mount below it.
steps:
  - append: "{{trusted-certificate}}"
