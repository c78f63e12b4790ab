# Gates each change. Copy it to .github/workflows/, and set the variables SANDRILL_REPOSITORY and SANDRILL_REF.
name: Sandbox gate

on:
  pull_request:

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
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
          baseline: sandrill-baseline.json
