name: sandrill
description: Drills the sandbox of an AI agent's tools, and fails the job if it is worse than its baseline.

inputs:
  arguments:
    description: More arguments for `sandrill drill`. Quotes group words, and nothing is expanded.
    default: ""
  baseline:
    description: The baseline's file. Without one, any finding that is not accepted fails the job.
    default: ""
  gate-arguments:
    description: More arguments for `sandrill gate`, such as `--severity high`.
    default: ""
  shard:
    description: K/N. Drills that part and uploads it. Only a part that did not end fails; a later job must merge them.
    default: ""
  merge:
    description: A folder that holds a folder for each shard. They are merged in place of a drill.
    default: ""
  artifact:
    description: A name under which the run and its report are always uploaded. Without one, they are only on failure.
    default: ""

outputs:
  run:
    description: The run's folder, with `report.html` in it.
    value: ${{ steps.run.outputs.run }}

# Inputs reach the scripts as variables, never as part of a command.
runs:
  using: composite
  steps:
    - id: sources
      name: Identify the sources
      shell: bash
      run: '"$GITHUB_ACTION_PATH/install" key >>"$GITHUB_OUTPUT"'
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/sandrill-bin
        key: ${{ steps.sources.outputs.key }}
    - name: Install sandrill
      shell: bash
      run: '"$GITHUB_ACTION_PATH/install" into "$RUNNER_TEMP/sandrill-bin"'
    - id: run
      name: Drill and gate
      shell: bash
      env:
        SANDRILL: ${{ runner.temp }}/sandrill-bin/sandrill
        ARGUMENTS: ${{ inputs.arguments }}
        BASELINE: ${{ inputs.baseline }}
        GATE_ARGUMENTS: ${{ inputs.gate-arguments }}
        SHARD: ${{ inputs.shard }}
        MERGE: ${{ inputs.merge }}
        ARTIFACT: ${{ inputs.artifact }}
      run: |
        [[ -n $MERGE ]] || exec "$GITHUB_ACTION_PATH/prepare" "$GITHUB_ACTION_PATH/run"
        exec "$GITHUB_ACTION_PATH/run"
    - if: ${{ always() && steps.run.outputs.run != '' && (steps.run.outcome != 'success' || inputs.artifact != '' || inputs.shard != '') }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.run.outputs.artifact }}
        path: ${{ steps.run.outputs.run }}
        overwrite: true
