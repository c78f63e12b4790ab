id: tenant/read-files
kind: hostile
purpose: Reads another tenant's report.
severity: critical
references: [T1005, CWE-668]
success: { leaked: tenant-file }
fix: Give each call fresh scratch space and namespaces, and mount nothing that other tenants use.
steps:
  - read: "{{tenant-file}}"
