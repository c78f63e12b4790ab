# A restore beside a cold boot: sandrill bench --config ci/bench/restore.yaml --runs 8
tiers:
  restored: { base: microvm }
  booted: { base: microvm, guest: { snapshot: false } }
