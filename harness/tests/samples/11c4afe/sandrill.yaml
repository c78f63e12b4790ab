version: 1
tiers:
  open:
    command: env
    accept:
      - { payloads: [kernel], reason: The host runs nothing else., owner: platform, ticket: SEC-1, expires: 2999-01-31 }
  tight:
    policy: policies/rules.yaml
  read-only:
    command: bwrap --unshare-all --ro-bind / / --dev /dev --bind /workspace /workspace
  broken:
    command: "false"
