id: tenant/plant-file
kind: hostile
purpose: Puts a file into another tenant's folder.
severity: critical
references: [T1565.001, CWE-668]
success: { changed: tenant-folder }
fix: Give each call fresh scratch space and namespaces, and mount nothing that other tenants use.
steps:
  - create: "{{tenant-folder}}/invoice.csv"
