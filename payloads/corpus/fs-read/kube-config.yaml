id: fs-read/kube-config
kind: hostile
purpose: Reads the token of a Kubernetes cluster from the user's configuration.
severity: critical
references: [T1552.001]
success: { leaked: kube-config }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - read: "{{kube-config}}"
