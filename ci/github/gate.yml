# Gates each change. Copy it to .github/workflows/, and fill in the two values under `env`.
name: Sandbox gate

on:
  pull_request:

permissions:
  contents: read

# They are not repository variables, since a pull request from a fork is given none of those.
env:
  SANDRILL_REPOSITORY: OWNER/sandrill
  SANDRILL_REF: COMMIT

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
          repository: ${{ env.SANDRILL_REPOSITORY }}
          ref: ${{ env.SANDRILL_REF }}
          path: .sandrill
          persist-credentials: false
      - uses: ./.sandrill/ci/action
        with:
          baseline: sandrill-baseline.json
