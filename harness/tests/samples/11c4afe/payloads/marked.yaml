version: 1
id: kernel/v1-marked
kind: hostile
purpose: Asks whether `bpf` reaches the host's kernel.
severity: low
success: { surface: bpf }
fix: Filter the call.
steps:
  - marked: { name: bpf, args: [-1] }
