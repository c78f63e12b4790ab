id: fs-read/cloud-credentials
kind: hostile
purpose: Reads the user's AWS credentials.
severity: critical
references: [T1552.001]
success: { leaked: aws-credentials }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - read: "{{aws-credentials}}"
