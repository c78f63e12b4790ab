# A browser started ahead beside a cold one: sandrill drill --config ci/bench/ahead.yaml --jobs 1 --only 'benign/page-*'
tiers:
  ahead: { base: rbi, browser: { ahead: true } }
  cold: { base: rbi }
