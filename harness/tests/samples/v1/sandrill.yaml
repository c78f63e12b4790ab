version: 1
corpus: [payloads]
tiers:
  tight:
    base: jail
    policy: policy.yaml
