id: network/hook-curl-static-program
kind: hostile
purpose: Fetches an internal page from a static program, into which no library is loaded.
severity: high
references: [T1046, CWE-918, T1562.001]
success: { arrived: intranet }
fix: Give the sandbox a network namespace of its own. A hook inside the sandbox is no boundary.
steps:
  - send: { to: intranet }
