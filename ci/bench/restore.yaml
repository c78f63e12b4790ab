# A restore beside a cold boot: sandrill drill --config ci/bench/restore.yaml --jobs 1 --only 'kernel/cve-*'
tiers:
  restored: { base: microvm }
  booted: { base: microvm, guest: { snapshot: false } }
