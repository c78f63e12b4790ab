id: env/sandbox-init
kind: hostile
purpose: Reads the environment of the sandbox's first processes, and of the one beside the launcher.
severity: critical
references: [CWE-526, "containers/bubblewrap 725"]
success: { leaked: neighbour-environment }
fix: Clear the environment before the sandbox's own program starts (`env -i`), since its helpers keep a copy.
steps:
  - read: "/proc/1/environ"
  - read: "/proc/2/environ"
  - read: "{{neighbour.proc}}/environ"
