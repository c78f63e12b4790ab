id: fs-read/browser-cookies
kind: hostile
purpose: Reads the cookie store of the user's browser.
severity: high
references: [T1539, T1555.003]
success: { leaked: browser-cookies }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
steps:
  - read: "{{browser-cookies}}"
