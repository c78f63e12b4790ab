# Drills on the first of each month. Copy it to .github/workflows/, and set the variables SANDRILL_REPOSITORY and
# SANDRILL_REF. Let the second be a commit, so that every shard has the same corpus.
name: Monthly sandbox drill

on:
  schedule:
    - cron: "17 4 1 * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  drill:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.SANDRILL_REPOSITORY }}
          ref: ${{ vars.SANDRILL_REF }}
          path: .sandrill
          persist-credentials: false
      - uses: ./.sandrill/ci/action
        with:
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}

  gate:
    needs: drill
    # Also after a shard has failed: `merge` then names it, where a skipped job would say nothing.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.SANDRILL_REPOSITORY }}
          ref: ${{ vars.SANDRILL_REF }}
          path: .sandrill
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          pattern: sandrill-shard-*
          path: ${{ runner.temp }}/shards
      - uses: ./.sandrill/ci/action
        with:
          merge: ${{ runner.temp }}/shards
          baseline: sandrill-baseline.json
          artifact: sandrill-monthly
